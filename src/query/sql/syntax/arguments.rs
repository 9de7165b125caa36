//! Reads the argument list of a call. Only positional expressions are accepted, apart from
//! `count(*)` and `count(DISTINCT (x, y))`. Only `string_agg` and `percentile_cont` take an ORDER BY.

use sqlparser::ast::{
    self, DuplicateTreatment, FunctionArg, FunctionArgExpr, FunctionArgumentClause,
    FunctionArguments,
};

/// What stands between a call's parentheses, either as syntax or once it is bound.
pub struct Arguments<T> {
    /// `count(*)` has none.
    pub values: Vec<T>,
    /// Whether DISTINCT comes before them.
    pub is_distinct: bool,
}

/// The arguments of a call to the function `name`, or `None` if they have some other form.
pub fn call_arguments<'a>(call: &'a ast::Function, name: &str) -> Option<Arguments<&'a ast::Expr>> {
    let list = match (name, &call.args) {
        ("string_agg" | "percentile_cont", FunctionArguments::List(list))
            if call_order(call).is_some() =>
        {
            list
        }
        _ => argument_list(call)?,
    };
    let is_distinct = list.duplicate_treatment == Some(DuplicateTreatment::Distinct);
    let values = match (name, &list.args[..]) {
        ("count", [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)]) if !is_distinct => Vec::new(),
        ("count", [FunctionArg::Unnamed(FunctionArgExpr::Expr(ast::Expr::Tuple(parts)))])
            if is_distinct =>
        {
            parts.iter().collect()
        }
        ("count", []) if is_distinct => return None,
        (_, arguments) => plain_arguments(arguments)?,
    };
    Some(Arguments {
        values,
        is_distinct,
    })
}

/// The keys of the ORDER BY among a call's arguments, or in its WITHIN GROUP. `None` if it has any other clause.
pub fn call_order(call: &ast::Function) -> Option<&[ast::OrderByExpr]> {
    let ast::Function {
        args: FunctionArguments::List(list),
        parameters: FunctionArguments::None,
        null_treatment: None,
        within_group,
        ..
    } = call
    else {
        return None;
    };
    match &list.clauses[..] {
        [] => Some(within_group),
        [FunctionArgumentClause::OrderBy(keys)] if within_group.is_empty() => Some(keys),
        _ => None,
    }
}

/// What stands between a call's parentheses, or `None` if the call has further clauses.
pub fn argument_list(call: &ast::Function) -> Option<&ast::FunctionArgumentList> {
    match (&call.args, call_order(call)?) {
        (FunctionArguments::List(list), []) => Some(list),
        _ => None,
    }
}

/// The expressions of a list, or `None` if it holds a named argument or a `*`.
pub fn plain_arguments(arguments: &[FunctionArg]) -> Option<Vec<&ast::Expr>> {
    let mut exprs = Vec::new();
    for argument in arguments {
        let FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) = argument else {
            return None;
        };
        exprs.push(expr);
    }
    Some(exprs)
}
