//! The names under which a view's columns are served as metrics and labels.

use std::collections::HashMap;

use super::metrics::is_built_in;
use crate::column::Type;
use crate::error::{Error, Result};
use crate::query::plan::{ColumnRole, Query};

/// With the limit on each view's series, this bounds the page.
const MAX_VIEWS: usize = 100;

/// Prometheus keeps these for counters, histograms and summaries.
const RESERVED_SUFFIXES: [&str; 4] = ["_total", "_count", "_sum", "_bucket"];
const RESERVED_LABELS: [&str; 2] = ["le", "quantile"];

/// What is served of a view.
pub struct ResultNames {
    pub labels: Vec<NamedColumn>,
    pub gauges: Vec<NamedColumn>,
}

pub struct NamedColumn {
    /// Its position among the outputs.
    pub position: usize,
    pub name: String,
}

impl ResultNames {
    /// `None` for a query with no metrics.
    pub fn of(query: &Query) -> Option<Self> {
        let roles = &query.metrics.as_ref()?.roles;
        let mut labels = Vec::new();
        let mut gauges = Vec::new();
        for (position, (output, &role)) in query.outputs.iter().zip(roles).enumerate() {
            let is_number = matches!(
                output.kind,
                Type::Int | Type::Float | Type::Interval | Type::Bool
            );
            // A constant text tells the branches of a union apart.
            if role == ColumnRole::Key || (role == ColumnRole::Constant && !is_number) {
                let name = label_name(&output.name);
                labels.push(NamedColumn { position, name });
            } else if is_number {
                let name = gauge_name(&query.name, &output.name);
                gauges.push(NamedColumn { position, name });
            }
        }
        Some(Self { labels, gauges })
    }
}

/// Refuses views whose metrics can't all be on one page.
pub fn check_result_names(queries: &[Query]) -> Result<()> {
    let mut views = 0;
    let mut view_of_gauge: HashMap<String, &str> = HashMap::new();
    for query in queries {
        let Some(names) = ResultNames::of(query) else {
            continue;
        };
        let refusal = |problem: String| Error::usage(format!("view {}: {problem}", query.name));
        views += 1;
        if views > MAX_VIEWS {
            return Err(refusal(format!(
                "there are more than the limit of {MAX_VIEWS} views with metrics"
            )));
        }
        if names.gauges.is_empty() {
            return Err(refusal(
                "it has no number to serve as a metric; select one, such as count(*) AS packets"
                    .into(),
            ));
        }
        for (index, NamedColumn { name, .. }) in names.labels.iter().enumerate() {
            if names.labels[..index]
                .iter()
                .any(|label| label.name == *name)
            {
                return Err(refusal(format!(
                    "two columns would be the label {name}; give one another alias"
                )));
            }
        }
        for NamedColumn { name, .. } in names.gauges {
            let owner = match view_of_gauge.insert(name.clone(), &query.name) {
                Some(other) => format!("view {other}"),
                None if is_built_in(&name) => "weirq itself".into(),
                None => continue,
            };
            return Err(refusal(format!(
                "{owner} already has the metric {name}; give the column another alias"
            )));
        }
    }
    Ok(())
}

fn gauge_name(view: &str, column: &str) -> String {
    let name = snake_case(&format!("weirq_{view}_{column}"));
    let is_reserved = |suffix: &&str| name.ends_with(suffix);
    if RESERVED_SUFFIXES.iter().any(is_reserved) {
        return name + "_value";
    }
    name
}

fn label_name(column: &str) -> String {
    let name = snake_case(column);
    let starts_with_letter = name.starts_with(|first: char| first.is_ascii_lowercase());
    if starts_with_letter && !RESERVED_LABELS.contains(&name.as_str()) {
        return name;
    }
    format!("key_{name}")
}

/// The runs of ASCII letters and digits, in lower case and joined by underscores.
fn snake_case(text: &str) -> String {
    let words = text.split(|character: char| !character.is_ascii_alphanumeric());
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    words.join("_").to_ascii_lowercase()
}
