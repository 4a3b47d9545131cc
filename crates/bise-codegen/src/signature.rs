//! A kernel's parameters. They are declared as the code asks for them.

use bise_ir::{FieldId, NodeId, Ty};
use indexmap::IndexMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Argument {
    /// The address that the field's point with all coordinates zero would have.
    Field(FieldId),
    Uniform(NodeId),
    Integer(i64),
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    pub ty: String,
}

#[derive(Default)]
pub struct Signature {
    /// By the role in which the argument is used. Equal integers in one role are one parameter.
    parameters: IndexMap<(String, Argument), Parameter>,
}

/// A C identifier made of a user's name.
pub fn identifier(name: &str) -> String {
    let name: String = name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).take(100).collect();
    if name.starts_with(|c: char| c.is_ascii_alphabetic()) { name } else { format!("x{name}") }
}

pub fn c_type(ty: Ty) -> &'static str {
    match ty {
        Ty::Bool => "bool",
        Ty::I8 => "signed char",
        Ty::U8 => "unsigned char",
        Ty::I16 => "short",
        Ty::U16 => "unsigned short",
        Ty::I32 => "int",
        Ty::U32 => "unsigned",
        Ty::I64 => "long long",
        Ty::U64 => "unsigned long long",
        Ty::F32 => "float",
        Ty::F64 => "double",
    }
}

/// A truth value in memory may be any byte.
pub fn stored_type(ty: Ty) -> &'static str {
    c_type(if ty == Ty::Bool { Ty::U8 } else { ty })
}

impl Signature {
    /// Every parameter's name ends in `_` or `_` and a number, and no other name in the code does.
    pub fn name(&mut self, role: &str, argument: Argument, ty: &str) -> String {
        let key = (role.to_owned(), argument);
        if let Some(known) = self.parameters.get(&key) {
            return known.name.clone();
        }
        let (role, taken) = (identifier(role), self.parameters.keys().filter(|known| known.0 == key.0).count());
        let names = [format!("{role}_")].into_iter().chain((1..).map(|number| format!("{role}_{number}")));
        let name = names.skip(taken).find(|name| self.parameters.values().all(|known| known.name != *name));
        let name = name.unwrap_or_default();
        self.parameters.insert(key, Parameter { name: name.clone(), ty: ty.to_owned() });
        name
    }

    pub fn integer(&mut self, role: &str, value: i64) -> String {
        self.name(role, Argument::Integer(value), "int")
    }

    pub fn parameters(&self) -> impl Iterator<Item = &Parameter> {
        self.parameters.values()
    }

    pub fn arguments(&self) -> Vec<Argument> {
        self.parameters.keys().map(|&(_, argument)| argument).collect()
    }

    /// Host code that declares each parameter from the array `arguments`.
    pub fn unpacking(&self) -> String {
        let line = |(slot, Parameter { name, ty })| {
            format!("    {ty} {name}; __builtin_memcpy(&{name}, arguments + {slot}, sizeof {name});\n")
        };
        self.parameters().cloned().enumerate().map(line).collect()
    }
}
