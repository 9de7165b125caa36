//! The errors for what Flink can't do with the same result as weirq.

use crate::error::{Error, Result};
use crate::query::plan::{
    CalendarFunction, Function, MathFunction, RegexpFunction, StringFunction,
};

pub const NO_TRANSLATION: &str = "it has no translation to Flink SQL";

/// Fails, naming `what` in the query can't be exported, and `why`.
pub fn refuse<T>(what: &str, why: &str) -> Result<T> {
    Err(Error::usage(format!("{what} can't be exported: {why}")))
}

/// Fails for a function that has no translation, and names it as SQL does.
pub fn refuse_function<T>(function: &Function) -> Result<T> {
    let name = match function {
        Function::Lower(_) | Function::Upper(_) => "lower(), upper() or ILIKE on BYTEA",
        Function::Math(MathFunction::Power) => "power()",
        Function::Math(MathFunction::Exp) => "exp()",
        Function::Math(MathFunction::Log2) => "log2()",
        Function::Math(MathFunction::Log10) => "log10()",
        Function::Regexp(RegexpFunction::Matches, _) => "~ or regexp_matches()",
        Function::Regexp(RegexpFunction::Extract(_), _) => "regexp_extract()",
        Function::Regexp(RegexpFunction::Replace { .. }, _) => "regexp_replace()",
        Function::SortKey(_) => "string_agg()",
        Function::String(function, _) => match function {
            StringFunction::Position => "position()",
            StringFunction::StartsWith => "starts_with()",
            StringFunction::EndsWith => "ends_with()",
            StringFunction::Left => "left()",
            StringFunction::Right => "right()",
            StringFunction::Trim | StringFunction::TrimStart | StringFunction::TrimEnd => "trim()",
            StringFunction::Replace => "replace()",
            StringFunction::SplitPart => "split_part()",
            StringFunction::GetByte => "get_byte()",
            StringFunction::Hex => "hex()",
        },
        Function::Calendar(function) => match **function {
            CalendarFunction::BucketStart(_) | CalendarFunction::BucketRowtime(_) => {
                "this date_trunc() or time_bucket()"
            }
            CalendarFunction::Extract(..) => "extract()",
            CalendarFunction::Strftime(..) => "strftime()",
            CalendarFunction::ToWallClock(_) | CalendarFunction::FromWallClock(_) => "AT TIME ZONE",
            CalendarFunction::ParseTime(_) => "CAST from TEXT to TIMESTAMP",
            CalendarFunction::FromSeconds => "to_timestamp()",
        },
        _ => unreachable!("{function:?} has a translation"),
    };
    refuse(name, NO_TRANSLATION)
}

/// Fails for an operator that waits for time, on rows whose time Flink can't follow.
pub fn refuse_without_watermark<T>(what: &str) -> Result<T> {
    refuse(
        what,
        "Flink has no watermark for these rows, as after a full join, a whole-input step, \
         or windows that are not whole milliseconds",
    )
}
