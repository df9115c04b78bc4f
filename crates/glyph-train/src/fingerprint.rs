//! Telling what has changed since a run or a cache was started.

use serde_json::Value;

/// Says where two fingerprints first differ.
pub fn first_change(then: &Value, now: &Value) -> Option<String> {
    change("", then, now)
}

fn change(path: &str, then: &Value, now: &Value) -> Option<String> {
    // A digest would tell nobody anything.
    let telling = |value: &Value| value.to_string().len() < 16;
    match (then, now) {
        _ if then == now => None,
        (Value::Object(before), Value::Object(after)) => before
            .keys()
            .chain(after.keys())
            .find_map(|key| change(format!("{path}.{key}").trim_start_matches('.'), &then[key], &now[key])),
        (Value::Null, _) => Some(format!("`{path}` is new")),
        (_, Value::Null) => Some(format!("`{path}` is gone")),
        _ if telling(then) && telling(now) => Some(format!("`{path}` was {then}, and is now {now}")),
        _ => Some(format!("`{path}` has changed")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::first_change;

    #[test]
    fn the_change_is_named() {
        let then = json!({"batch": 2, "fonts": {"sans": "0123456789abcdef"}});
        for (now, expected) in [
            (json!({"fonts": {"sans": "0123456789abcdef"}, "batch": 2, "later": null}), None),
            (json!({"batch": 3}), Some("`batch` was 2, and is now 3")),
            (json!({"batch": 2, "fonts": {"sans": "0123456789abcdee"}}), Some("`fonts.sans` has changed")),
            (json!({"batch": 2, "fonts": {}}), Some("`fonts.sans` is gone")),
            (json!({"batch": 2, "fonts": {"sans": "0123456789abcdef", "mono": "0"}}), Some("`fonts.mono` is new")),
        ] {
            assert_eq!(first_change(&then, &now).as_deref(), expected);
        }
    }
}
