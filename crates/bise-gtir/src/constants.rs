//! Makes a variant of a program, in which some parameters are constants.

use crate::{Expr, ExprId, Name, Source, Statement};
use bise_ir::{Result, refuse};

fn for_each_root(statements: &mut [Statement], visit: &mut impl FnMut(&mut ExprId)) {
    for statement in statements {
        match statement {
            Statement::Set { value, domain, target } => [value, domain, target].into_iter().for_each(&mut *visit),
            Statement::If { condition, then, otherwise } => {
                visit(condition);
                for_each_root(then, visit);
                for_each_root(otherwise, visit);
            }
        }
    }
}

impl Source {
    /// Puts each expression in the place of its parameter, in the statements. The functions have names of their own.
    pub fn substitute(&mut self, constants: &[(Name, ExprId)]) -> Result<()> {
        let mut is_in_body = vec![false; self.exprs.len()];
        for_each_root(&mut self.body, &mut |root| is_in_body[root.0 as usize] = true);
        for (number, expr) in self.exprs.iter().enumerate().rev() {
            match expr {
                _ if !is_in_body[number] => {}
                Expr::Call { function, arguments, .. } => {
                    arguments.iter().chain([function]).for_each(|part| is_in_body[part.0 as usize] = true);
                }
                Expr::Lambda { .. } => refuse!("{}: a lambda in a program's statement is not supported", self.name),
                _ => {}
            }
        }
        // Calls are copied, since an expression comes after its parts.
        let mut places: Vec<_> = (0..self.exprs.len() as u32).map(ExprId).collect();
        for number in (0..places.len()).filter(|&number| is_in_body[number]) {
            match &self.exprs[number] {
                Expr::Symbol(name) => {
                    let constant = constants.iter().find(|(parameter, _)| parameter == name);
                    places[number] = constant.map_or(places[number], |&(_, value)| value);
                }
                Expr::Call { function, arguments, line } => {
                    let arguments = arguments.iter().map(|part| places[part.0 as usize]).collect();
                    let call = Expr::Call { function: places[function.0 as usize], arguments, line: *line };
                    places[number] = ExprId(self.exprs.len() as u32);
                    self.exprs.push(call);
                }
                _ => {}
            }
        }
        for_each_root(&mut self.body, &mut |root| *root = places[root.0 as usize]);
        Ok(())
    }
}
