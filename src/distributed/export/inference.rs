//! Finds the form of each expression, by unification.
//!
//! A plan's constants are bare words and strings, so a constant's form follows only from where it is used, which may
//! be after it has been written. So a plan is translated twice: first to learn the forms, and then to write them. Both
//! passes must make the same variables in the same order.

use super::form::Form;
use super::refusal::refuse;
use crate::column::Cell;
use crate::error::Result;

/// Stands for the form of one expression. It is an index into its [`FormInference`].
#[derive(Clone, Copy, Debug)]
pub struct FormVariable(usize);

/// What has been learnt of one variable.
#[derive(Clone, Copy)]
enum Constraint {
    /// Nothing yet.
    Any,
    /// It is one of the forms that are strings.
    AnyString,
    Exactly(Form),
    /// It has the form of the variable with this index. These links never make a loop.
    SameAs(usize),
}

/// The variables of one query, as a union-find structure.
#[derive(Default)]
pub struct FormInference {
    /// One for each variable. They are kept from the first pass to the second.
    constraints: Vec<Constraint>,
    /// The index of the next variable that this pass makes.
    next_index: usize,
}

impl FormInference {
    /// Starts the second pass, which is given the first one's variables again, in order.
    pub fn for_second_pass(self) -> Self {
        Self {
            constraints: self.constraints,
            next_index: 0,
        }
    }

    /// A variable whose form is known.
    pub fn variable_of_form(&mut self, form: Form) -> FormVariable {
        self.next_variable(Constraint::Exactly(form))
    }

    /// A variable for the form of a constant.
    pub fn variable_for_constant(&mut self, cell: Cell<'_>) -> FormVariable {
        if cell.bytes().is_some() {
            self.next_variable(Constraint::AnyString)
        } else {
            self.next_variable(Constraint::Any)
        }
    }

    fn next_variable(&mut self, constraint: Constraint) -> FormVariable {
        let index = self.next_index;
        self.next_index += 1;
        if index == self.constraints.len() {
            self.constraints.push(constraint);
        }
        FormVariable(index)
    }

    /// The index at the end of a variable's links, whose constraint is not `SameAs`.
    fn root(&self, variable: FormVariable) -> usize {
        let mut index = variable.0;
        while let Constraint::SameAs(other) = self.constraints[index] {
            index = other;
        }
        index
    }

    /// The form, as far as it is known. A value that nothing gives a form is only ever compared, so any form that
    /// keeps its order will do.
    pub fn form_of(&self, variable: FormVariable) -> Form {
        match self.constraints[self.root(variable)] {
            Constraint::Exactly(form) => form,
            Constraint::AnyString => Form::Bytes,
            Constraint::Any | Constraint::SameAs(_) => Form::Int,
        }
    }

    /// Records that two variables have the same form.
    pub fn unify(&mut self, first: FormVariable, second: FormVariable) -> Result<()> {
        let first = self.root(first);
        let second = self.root(second);
        if first == second {
            return Ok(());
        }
        // The one of which more is known stays a root.
        match (self.constraints[first], self.constraints[second]) {
            // The plan's types have been checked, so only a NULL can be used in two ways.
            (Constraint::Exactly(a), Constraint::Exactly(b)) if a != b => {
                return refuse("a NULL with two types", "CAST it to one");
            }
            (Constraint::Exactly(_), _) | (_, Constraint::Any) => {
                self.constraints[second] = Constraint::SameAs(first);
            }
            _ => self.constraints[first] = Constraint::SameAs(second),
        }
        Ok(())
    }

    /// Records that a variable has this form.
    pub fn require(&mut self, variable: FormVariable, form: Form) -> Result<()> {
        let known = self.variable_of_form(form);
        self.unify(variable, known)
    }
}
