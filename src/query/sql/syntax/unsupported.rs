//! Refuses the clauses of other dialects, which sqlparser accepts and the planner would ignore.
//!
//! Each check names every field of its node, with no `..`, so that a field which a new release of
//! sqlparser adds fails to compile. A field that is matched with `_` is the planner's to read, or
//! has no meaning.

use sqlparser::ast::{
    self, CreateTableOptions, CreateView, Distinct, LimitClause, SelectFlavor, Spanned, TableFactor,
};
use sqlparser::tokenizer::Location;

use super::tokens::Tokens;
use crate::query::sql::diagnostic::{Diagnostic, SqlResult};

/// The clauses of one node of the syntax tree.
struct Clauses<'a> {
    tokens: &'a Tokens,
    /// Where to start looking for a clause's keyword.
    start: Location,
}

impl Clauses<'_> {
    /// Fails if the clause is present, and marks the first word of its name in the text.
    fn refuse_if(&self, is_present: bool, name: &str) -> SqlResult<()> {
        if !is_present {
            return Ok(());
        }
        let keyword = name.split(' ').next().unwrap_or(name);
        Err(Diagnostic::new(format!("{name} is not supported"))
            .at(self.tokens.find_keyword(keyword, self.start))
            .hint("leave it out; `weirq explain` lists what is supported"))
    }
}

pub fn check_view(tokens: &Tokens, start: Location, view: &CreateView) -> SqlResult<()> {
    let CreateView {
        columns,
        options,
        or_alter,
        or_replace,
        materialized,
        secure,
        cluster_by,
        comment,
        with_no_schema_binding,
        if_not_exists,
        temporary,
        copy_grants,
        to,
        params,
        name: _,
        query: _,
        name_before_not_exists: _,
    } = view;
    let clauses = Clauses { tokens, start };
    clauses.refuse_if(*or_alter || *or_replace, "OR REPLACE")?;
    clauses.refuse_if(*materialized, "MATERIALIZED")?;
    clauses.refuse_if(*temporary, "TEMPORARY")?;
    clauses.refuse_if(*if_not_exists, "IF NOT EXISTS")?;
    clauses.refuse_if(comment.is_some(), "COMMENT")?;
    let has_other_clause = *secure
        || *copy_grants
        || *with_no_schema_binding
        || to.is_some()
        || params.is_some()
        || !cluster_by.is_empty()
        || !columns.is_empty()
        || !matches!(
            options,
            CreateTableOptions::None | CreateTableOptions::With(_)
        );
    clauses.refuse_if(has_other_clause, "CREATE VIEW in this form")
}

/// Checks what surrounds a query's body, apart from the items of WITH and the LIMIT clause.
pub fn check_query(tokens: &Tokens, start: Location, query: &ast::Query) -> SqlResult<()> {
    let ast::Query {
        with,
        order_by,
        fetch,
        locks,
        for_clause,
        settings,
        format_clause,
        pipe_operators,
        body: _,
        limit_clause: _,
    } = query;
    let clauses = Clauses { tokens, start };
    clauses.refuse_if(
        with.as_ref().is_some_and(|with| with.recursive),
        "RECURSIVE",
    )?;
    clauses.refuse_if(fetch.is_some(), "FETCH")?;
    clauses.refuse_if(!locks.is_empty() || for_clause.is_some(), "FOR")?;
    clauses.refuse_if(settings.is_some(), "SETTINGS")?;
    clauses.refuse_if(format_clause.is_some(), "FORMAT")?;
    clauses.refuse_if(!pipe_operators.is_empty(), "|>")?;
    let interpolates = order_by
        .as_ref()
        .is_some_and(|order| order.interpolate.is_some());
    clauses.refuse_if(interpolates, "INTERPOLATE")
}

pub fn check_with_item(tokens: &Tokens, start: Location, item: &ast::Cte) -> SqlResult<()> {
    let ast::Cte {
        from,
        materialized,
        alias: _,
        query: _,
        closing_paren_token: _,
    } = item;
    let clauses = Clauses { tokens, start };
    clauses.refuse_if(materialized.is_some(), "MATERIALIZED")?;
    clauses.refuse_if(from.is_some(), "FROM after a WITH query")
}

pub fn check_limit(tokens: &Tokens, start: Location, limit: &LimitClause) -> SqlResult<()> {
    let LimitClause::LimitOffset {
        limit_by,
        limit: _,
        offset: _,
    } = limit
    else {
        return Ok(());
    };
    Clauses { tokens, start }.refuse_if(!limit_by.is_empty(), "LIMIT BY")
}

pub fn check_select(tokens: &Tokens, select: &ast::Select) -> SqlResult<()> {
    let ast::Select {
        select_token,
        optimizer_hints,
        distinct,
        select_modifiers,
        top,
        exclude,
        into,
        lateral_views,
        prewhere,
        connect_by,
        cluster_by,
        distribute_by,
        sort_by,
        value_table_mode,
        flavor,
        projection: _,
        from: _,
        selection: _,
        group_by: _,
        having: _,
        named_window: _,
        qualify: _,
        top_before_distinct: _,
        window_before_qualify: _,
    } = select;
    let start = select_token.0.span.start;
    let clauses = Clauses { tokens, start };
    clauses.refuse_if(matches!(distinct, Some(Distinct::On(_))), "DISTINCT ON")?;
    clauses.refuse_if(top.is_some(), "TOP")?;
    clauses.refuse_if(exclude.is_some(), "EXCLUDE")?;
    clauses.refuse_if(into.is_some(), "INTO")?;
    clauses.refuse_if(!lateral_views.is_empty(), "LATERAL VIEW")?;
    clauses.refuse_if(prewhere.is_some(), "PREWHERE")?;
    clauses.refuse_if(!connect_by.is_empty(), "CONNECT BY")?;
    clauses.refuse_if(!cluster_by.is_empty(), "CLUSTER BY")?;
    clauses.refuse_if(!distribute_by.is_empty(), "DISTRIBUTE BY")?;
    clauses.refuse_if(!sort_by.is_empty(), "SORT BY")?;
    clauses
        .refuse_if(*flavor != SelectFlavor::Standard, "FROM before SELECT")
        .map_err(|refusal| refusal.hint("start with SELECT, as in SELECT * FROM tcp"))?;
    let has_other_clause =
        !optimizer_hints.is_empty() || select_modifiers.is_some() || value_table_mode.is_some();
    clauses.refuse_if(has_other_clause, "SELECT in this form")
}

/// Checks what follows a name in FROM. The planner matches the other kinds of item in full.
pub fn check_from_item(tokens: &Tokens, item: &TableFactor) -> SqlResult<()> {
    let TableFactor::Table {
        name,
        args,
        with_hints,
        version,
        with_ordinality,
        partitions,
        json_path,
        sample,
        index_directives,
        inheritance,
        alias: _,
    } = item
    else {
        return Ok(());
    };
    let start = name.span().start;
    let clauses = Clauses { tokens, start };
    clauses.refuse_if(
        !with_hints.is_empty() || *with_ordinality,
        "WITH after a stream",
    )?;
    clauses.refuse_if(!partitions.is_empty(), "PARTITION")?;
    clauses.refuse_if(sample.is_some(), "TABLESAMPLE")?;
    let has_other_clause = version.is_some()
        || json_path.is_some()
        || inheritance.is_some()
        || !index_directives.is_empty()
        || args.as_ref().is_some_and(|args| args.settings.is_some());
    clauses.refuse_if(has_other_clause, "this form of FROM")
}
