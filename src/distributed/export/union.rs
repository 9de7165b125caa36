//! UNION ALL, in weirq's order of rows: branch by branch, and within a branch in its own order.
//!
//! To carry that order, the union's view has a column for the branch's number, and one for each order key of every
//! branch. A row has NULL in the other branches' keys.

use super::form::Form;
use super::relation::{OrderKey, ROW_TIME, Relation, Term};
use super::translator::Translator;
use crate::error::Result;

impl Translator {
    /// The rows of all the branches. There must be at least one, and they must have equally many columns.
    pub fn union(&mut self, mut branches: Vec<Relation>) -> Result<Relation> {
        if branches.len() == 1 {
            return Ok(branches.remove(0));
        }
        let mut union = Relation {
            columns: self.union_columns(&branches)?,
            is_windowed: branches.iter().all(|branch| branch.is_windowed),
            ..Relation::default()
        };
        if branches
            .iter()
            .all(|branch| branch.time_attribute.is_some())
        {
            union.time_attribute = Some(ROW_TIME.into());
        }
        let branch_number = self.term(String::new(), Form::Int);
        union.order.push(OrderKey::ascending(branch_number));
        for branch in &branches {
            union.order.extend(branch.order.iter().cloned());
        }

        // So far the terms give only forms and timings. Their SQL is now made the names of the view's columns.
        let mut names = Vec::new();
        for (index, term) in union.terms_mut().enumerate() {
            term.sql = self.new_column_name(index);
            names.push(term.sql.clone());
        }

        let mut selects = Vec::new();
        for (number, branch) in branches.iter().enumerate() {
            let mut items = Vec::new();
            for (value, name) in self.branch_values(&branches, number).iter().zip(&names) {
                items.push(format!("{value} AS {name}"));
            }
            if union.time_attribute.is_some()
                && let Some(time) = &branch.time_attribute
            {
                items.push(format!("{time} AS {ROW_TIME}"));
            }
            selects.push(branch.select(&items));
        }
        union.from = self.define_view(&selects.join("\nUNION ALL\n"));
        Ok(union)
    }

    /// A term for each column, with the form that it has in every branch. It keeps a timing that all of them share.
    fn union_columns(&mut self, branches: &[Relation]) -> Result<Vec<Term>> {
        let mut columns = branches[0].columns.clone();
        for (index, column) in columns.iter_mut().enumerate() {
            for branch in &branches[1..] {
                let other = &branch.columns[index];
                self.forms.unify(column.form, other.form)?;
                if other.timing != column.timing {
                    column.timing = None;
                }
            }
        }
        Ok(columns)
    }

    /// The SQL that the branch with this `number` gives for each column of the view, but for the time attribute.
    fn branch_values(&self, branches: &[Relation], number: usize) -> Vec<String> {
        let columns = &branches[number].columns;
        let mut values: Vec<String> = columns.iter().map(|term| term.sql.clone()).collect();
        values.push(number.to_string());
        for (owner, branch) in branches.iter().enumerate() {
            for OrderKey { term, .. } in &branch.order {
                if owner == number {
                    values.push(term.sql.clone());
                } else {
                    let sql_type = self.forms.form_of(term.form).sql_type();
                    values.push(format!("CAST(NULL AS {sql_type})"));
                }
            }
        }
        values
    }
}
