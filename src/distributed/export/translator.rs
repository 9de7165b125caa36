//! The state of one query's translation, and the steps that every operator uses: making terms, and making views.

use std::collections::HashMap;

use super::form::Form;
use super::inference::FormInference;
use super::relation::{ROW_TIME, Relation, Term};
use crate::error::Result;

/// One pass over one query's plan. `inference` says why there are two.
#[derive(Default)]
pub struct Translator {
    /// The form of every term that has been made.
    pub forms: FormInference,
    /// What the views' names begin with. It keeps them apart from those of other queries.
    pub view_prefix: String,
    /// A CREATE VIEW statement for each view so far. A view reads only earlier ones.
    pub views: Vec<String>,
    /// The columns that have been scanned, by their positions in the stream's schema. There may be repeats.
    pub scanned_positions: Vec<usize>,
}

impl Translator {
    /// A term of a known form.
    pub fn term(&mut self, sql: String, form: Form) -> Term {
        Term::new(sql, self.forms.variable_of_form(form))
    }

    /// The term for a function whose `arguments` must have the forms in `takes`, and whose result has the form `gives`.
    /// The last of `takes` serves for all further arguments.
    pub fn function_term(
        &mut self,
        arguments: &[Term],
        takes: &[Form],
        gives: Form,
        sql: String,
    ) -> Result<Term> {
        for (index, argument) in arguments.iter().enumerate() {
            let form = takes[index.min(takes.len() - 1)];
            self.forms.require(argument.form, form)?;
        }
        Ok(self.term(sql, gives))
    }

    /// Records that all the terms have one form.
    pub fn unify_forms<'a>(&mut self, terms: impl IntoIterator<Item = &'a Term>) -> Result<()> {
        let mut terms = terms.into_iter();
        if let Some(first) = terms.next() {
            for term in terms {
                self.forms.unify(first.form, term.form)?;
            }
        }
        Ok(())
    }

    /// A name for the column at `index` of the next view to be defined. No other view's column has it.
    pub fn new_column_name(&self, index: usize) -> String {
        format!("`v{}_{}`", self.views.len() + 1, index + 1)
    }

    /// Adds a view of a SELECT statement, and gives its name.
    pub fn define_view(&mut self, select: &str) -> String {
        let name = format!("{}_{}", self.view_prefix, self.views.len() + 1);
        let statement = format!("CREATE TEMPORARY VIEW {name} AS\n{select}");
        self.views.push(statement);
        name
    }

    /// Makes a view of the relation, and gives the same rows as plain names in that view.
    pub fn view(&mut self, relation: Relation) -> Relation {
        self.view_with_clause(relation, "")
    }

    /// As [`Self::view`], with `last_clause` at the end of the view's SELECT.
    pub fn view_with_clause(&mut self, mut relation: Relation, last_clause: &str) -> Relation {
        let mut items = Vec::new();
        // Terms with the same text share one column of the view.
        let mut names_by_sql: HashMap<String, String> = HashMap::new();
        for term in relation.terms_mut() {
            if !names_by_sql.contains_key(&term.sql) {
                if term.is_name() {
                    items.push(term.sql.clone());
                    names_by_sql.insert(term.sql.clone(), term.sql.clone());
                } else {
                    let name = self.new_column_name(items.len());
                    items.push(format!("{} AS {name}", term.sql));
                    names_by_sql.insert(term.sql.clone(), name);
                }
            }
            term.sql = names_by_sql[&term.sql].clone();
        }
        if let Some(time) = &mut relation.time_attribute {
            if time == ROW_TIME {
                items.push(ROW_TIME.into());
            } else {
                items.push(format!("{time} AS {ROW_TIME}"));
                *time = ROW_TIME.into();
            }
        }
        // SQL has no SELECT of no columns.
        if items.is_empty() {
            items.push("1 AS nothing".into());
        }
        let select = relation.select(&items) + last_clause;
        Relation {
            from: self.define_view(&select),
            conditions: Vec::new(),
            ..relation
        }
    }

    /// The same rows as plain names in one table or view, with no condition. A window function or a join needs that.
    pub fn single_table(&mut self, mut relation: Relation) -> Relation {
        let is_table = relation.conditions.is_empty() && !relation.from.contains(' ');
        if is_table && relation.terms_mut().all(|term| term.is_name()) {
            relation
        } else {
            self.view(relation)
        }
    }

    /// The same rows with every column a plain name, so that expressions over them don't repeat the columns' SQL.
    pub fn with_named_columns(&mut self, relation: Relation) -> Relation {
        if relation.columns.iter().all(Term::is_name) {
            relation
        } else {
            self.view(relation)
        }
    }
}
