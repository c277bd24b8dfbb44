//! Reads and edits JSON that has comments, as agents' settings files do.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstRootNode};
use pyo3::prelude::*;
use serde_json::Value;

fn parse(text: &str) -> Option<CstRootNode> {
    let options = ParseOptions {
        allow_comments: true,
        allow_trailing_commas: false,
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    };
    CstRootNode::parse(text, &options).ok()
}

/// Returns `text` as plain JSON, or `None` if it is not valid JSON even apart from its comments.
#[pyfunction]
pub fn without_comments(text: &str) -> Option<String> {
    Some(parse(text)?.to_serde_value().map_or("{}".into(), |value| value.to_string()))
}

/// Returns `text` edited to have the value of `json`. Its comments and its layout are kept.
#[pyfunction]
pub fn with_value(text: &str, json: &str) -> Option<String> {
    let root = parse(text)?;
    root.object_value_or_set();
    let before = comments(&root.children());
    change(&root.value()?, &serde_json::from_str(json).ok()?).then_some(())?;
    // Removing a member also removes the comments beside it. They are the user's, so append them.
    let kept = comments(&root.children());
    let dropped = before.into_iter().filter(|it| !kept.contains(it));
    Some(
        dropped.fold(root.to_string(), |text, comment| format!("{}\n{comment}\n", text.trim_end())),
    )
}

fn comments(nodes: &[CstNode]) -> Vec<String> {
    let within = |node: &CstNode| match node.is_comment() {
        true => vec![node.to_string()],
        false => comments(&node.children()),
    };
    nodes.iter().flat_map(within).collect()
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(it) => CstInputValue::Bool(*it),
        Value::Number(it) => CstInputValue::Number(it.to_string()),
        Value::String(it) => CstInputValue::String(it.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(members) => {
            CstInputValue::Object(members.iter().map(|it| (it.0.clone(), input(it.1))).collect())
        }
    }
}

/// Edits `node` in place to have the value `new`. Returns false if it must be replaced as a whole.
fn change(node: &CstNode, new: &Value) -> bool {
    match (node.to_serde_value(), new, node.as_object(), node.as_array()) {
        (Some(old), ..) if old == *new => {}
        (Some(Value::Object(old)), Value::Object(new), Some(object), _) => {
            let gone = old.keys().filter(|name| !new.contains_key(*name));
            gone.filter_map(|name| object.get(name)).for_each(|member| member.remove());
            for (name, value) in new {
                match object.get(name) {
                    Some(member) if member.value().is_some_and(|it| change(&it, value)) => {}
                    Some(member) => member.set_value(input(value)),
                    None => _ = object.append(name, input(value)),
                }
            }
        }
        (_, Value::Array(new), _, Some(array)) => {
            let (old, mut new) = (array.elements(), new.iter().peekable());
            let count = old.len();
            for (index, item) in old.into_iter().enumerate() {
                let is_same = |it: &Value| item.to_serde_value().as_ref() == Some(it);
                let is_spare = count - index > new.len();
                if new.next_if(|it| is_same(it) || (!is_spare && change(&item, it))).is_none() {
                    item.remove();
                }
            }
            new.for_each(|value| _ = array.append(input(value)));
        }
        _ => return false,
    }
    true
}
