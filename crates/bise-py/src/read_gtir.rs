//! Copies GT4Py's objects for a program into a [`Source`], node for node.

use crate::raise;
use bise_gtir::{Dimension, Expr, ExprId, Kind, Name, Parameter, Shape, Source, Statement};
use pyo3::prelude::*;
use rustc_hash::FxHashMap;

type Object<'py> = Bound<'py, PyAny>;

/// A program with more nodes is refused.
const MAX_NODES: usize = 2_000_000;

/// `types` are those of the arguments. The result is what `Executable` takes.
#[pyfunction]
pub fn read_program(program: &Object, types: Vec<Object>, scan_axis: Option<Object>) -> PyResult<Vec<u8>> {
    bise_runtime::statistics::compiling(|| {
        let mut reader = Reader::default();
        reader.source.name = text(program, "id")?;
        reader.source.scan_axis = scan_axis.as_ref().map(dimension).transpose()?;
        let parameters = items(program, "params")?;
        if parameters.len() != types.len() {
            return Err(raise(format!("{} parameters are given {} types", parameters.len(), types.len())));
        }
        if !items(program, "declarations")?.is_empty() {
            return Err(raise(format!("{}: declared temporaries are not supported", reader.source.name)));
        }
        for (parameter, ty) in parameters.iter().zip(&types) {
            let parameter = Parameter { name: reader.name(text(parameter, "id")?), shape: reader.shape(ty)? };
            reader.source.parameters.push(parameter);
        }
        for function in items(program, "function_definitions")? {
            let function = (reader.name(text(&function, "id")?), reader.expression(function)?);
            reader.source.functions.push(function);
        }
        reader.source.body = reader.statements(program, "body")?;
        postcard::to_stdvec(&reader.source).map_err(raise)
    })
}

/// The variant of a program in which these parameters are these GTIR expressions.
#[pyfunction]
pub fn with_constants(source: &[u8], constants: Vec<(String, Object)>) -> PyResult<Vec<u8>> {
    let source = whole(source)?;
    let names = source.names.iter().cloned().zip((0..).map(Name)).collect();
    let mut reader = Reader { source, names, ..Reader::default() };
    let constants = constants.into_iter().map(|(name, value)| Ok((reader.name(name), reader.expression(value)?)));
    let constants = constants.collect::<PyResult<Vec<_>>>()?;
    reader.source.substitute(&constants).map_err(raise)?;
    postcard::to_stdvec(&reader.source).map_err(raise)
}

#[pyfunction]
pub fn check_source(source: &[u8]) -> PyResult<()> {
    whole(source).map(drop)
}

fn whole(source: &[u8]) -> PyResult<Source> {
    postcard::from_bytes(source).ok().filter(Source::is_well_formed).ok_or_else(|| raise("its program is damaged"))
}

fn text(object: &Object, attribute: &str) -> PyResult<String> {
    object.getattr(attribute)?.extract()
}

fn items<'py>(object: &Object<'py>, attribute: &str) -> PyResult<Vec<Object<'py>>> {
    object.getattr(attribute)?.try_iter()?.collect()
}

fn class(object: &Object) -> PyResult<String> {
    object.get_type().name()?.extract()
}

fn unknown(what: &str, class: &str) -> PyErr {
    raise(format!("the GTIR {what} '{class}' is not supported"))
}

/// Of a `Dimension` or an `AxisLiteral`.
pub fn dimension(object: &Object) -> PyResult<Dimension> {
    let kind = match text(&object.getattr("kind")?, "name")?.as_str() {
        "HORIZONTAL" => Kind::Horizontal,
        "VERTICAL" => Kind::Vertical,
        "LOCAL" => Kind::Local,
        other => return Err(unknown("kind of dimension", other)),
    };
    Ok(Dimension { name: text(object, "value")?, kind })
}

fn dtype(ty: &Object) -> PyResult<String> {
    match class(ty)?.as_str() {
        "ScalarType" => Ok(text(&ty.getattr("kind")?, "name")?.to_lowercase()),
        other => Err(unknown("element type", other)),
    }
}

#[derive(Default)]
struct Reader<'py> {
    source: Source,
    names: FxHashMap<String, Name>,
    /// By address. Holding the object keeps its address its own.
    read: FxHashMap<usize, (ExprId, Object<'py>)>,
}

impl<'py> Reader<'py> {
    fn name(&mut self, text: String) -> Name {
        *self.names.entry(text).or_insert_with_key(|text| {
            self.source.names.push(text.clone());
            Name(self.source.names.len() as u32 - 1)
        })
    }

    fn offset(&mut self, name: String) -> usize {
        self.source.offsets.iter().position(|known| *known == name).unwrap_or_else(|| {
            self.source.offsets.push(name);
            self.source.offsets.len() - 1
        })
    }

    fn shape(&mut self, ty: &Object) -> PyResult<Shape> {
        Ok(match class(ty)?.as_str() {
            "ScalarType" => Shape::Scalar { dtype: dtype(ty)? },
            "TupleType" | "NamedCollectionType" => {
                Shape::Tuple(items(ty, "types")?.iter().map(|item| self.shape(item)).collect::<PyResult<_>>()?)
            }
            "FieldType" => {
                let dims = items(ty, "dims")?.iter().map(dimension).collect::<PyResult<Vec<_>>>()?;
                for local in dims.iter().filter(|dim| dim.kind == Kind::Local) {
                    self.offset(local.name.clone());
                }
                Shape::Field { dims, dtype: dtype(&ty.getattr("dtype")?)? }
            }
            other => return Err(unknown("parameter type", other)),
        })
    }

    fn statements(&mut self, parent: &Object<'py>, attribute: &str) -> PyResult<Vec<Statement>> {
        let statement = |node: Object<'py>| {
            let mut part = |attribute| self.expression(node.getattr(attribute)?);
            Ok(match class(&node)?.as_str() {
                "SetAt" => Statement::Set { value: part("expr")?, domain: part("domain")?, target: part("target")? },
                "IfStmt" => Statement::If {
                    condition: part("cond")?,
                    then: self.statements(&node, "true_branch")?,
                    otherwise: self.statements(&node, "false_branch")?,
                },
                other => return Err(unknown("statement", other)),
            })
        };
        items(parent, attribute)?.into_iter().map(statement).collect()
    }

    /// Does not recurse: this runs on Python's stack.
    fn expression(&mut self, root: Object<'py>) -> PyResult<ExprId> {
        let (mut pending, mut done) = (vec![(root, None)], Vec::new());
        while let Some((node, first_child)) = pending.pop() {
            let address = node.as_ptr() as usize;
            if let Some(&(known, _)) = self.read.get(&address) {
                done.push(known);
            } else if let Some(first_child) = first_child {
                let expr = self.node(&node, &done.split_off(first_child))?;
                let id = ExprId(self.source.exprs.len() as u32);
                self.source.exprs.push(expr);
                self.read.insert(address, (id, node));
                done.push(id);
            } else {
                let children = match class(&node)?.as_str() {
                    "FunCall" => [node.getattr("fun")?].into_iter().chain(items(&node, "args")?).collect(),
                    "Lambda" | "FunctionDefinition" => vec![node.getattr("expr")?],
                    _ => Vec::new(),
                };
                pending.push((node, Some(done.len())));
                pending.extend(children.into_iter().rev().map(|child| (child, None)));
            }
            if self.read.len() > MAX_NODES {
                return Err(raise(format!("{} has more than {MAX_NODES} GTIR nodes; split it", self.source.name)));
            }
        }
        done.pop().ok_or_else(|| raise("an expression is empty"))
    }

    fn node(&mut self, node: &Object, children: &[ExprId]) -> PyResult<Expr> {
        Ok(match (class(node)?.as_str(), children) {
            ("SymRef", _) => Expr::Symbol(self.name(text(node, "id")?)),
            ("Literal", _) => Expr::Literal { text: text(node, "value")?, dtype: dtype(&node.getattr("type")?)? },
            ("InfinityLiteral", _) => Expr::Infinity { positive: text(node, "name")? == "POSITIVE" },
            ("AxisLiteral", _) => Expr::Axis(dimension(node)?),
            ("OffsetLiteral", _) => match text(node, "value") {
                Ok(name) => Expr::Offset(self.offset(name)),
                Err(_) => Expr::Distance(node.getattr("value")?.extract()?),
            },
            ("CartesianOffset", _) => Expr::CartesianOffset {
                from: dimension(&node.getattr("domain")?)?,
                to: dimension(&node.getattr("codomain")?)?,
            },
            ("Lambda" | "FunctionDefinition", &[body]) => {
                let names = items(node, "params")?.into_iter().map(|symbol| Ok(self.name(text(&symbol, "id")?)));
                Expr::Lambda { parameters: names.collect::<PyResult<_>>()?, body }
            }
            ("FunCall", &[function, ref arguments @ ..]) => {
                Expr::Call { function, arguments: arguments.to_vec(), line: self.line(node)? }
            }
            (other, _) => return Err(unknown("expression", other)),
        })
    }

    /// The file's folder is left out, so that generated code is the same wherever a package is installed.
    fn line(&mut self, node: &Object) -> PyResult<Option<Name>> {
        let location = node.getattr("location")?;
        if location.is_none() {
            return Ok(None);
        }
        let (path, line) = (text(&location, "filename").unwrap_or_default(), location.getattr("line")?);
        Ok(Some(self.name(format!("{}:{line}", path.rsplit('/').next().unwrap_or_default()))))
    }
}
