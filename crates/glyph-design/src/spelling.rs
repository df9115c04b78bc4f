/// The `count` names that are spelled most like `wanted`, nearest first.
pub fn nearest_names<'a>(wanted: &str, names: impl IntoIterator<Item = &'a str>, count: usize) -> Vec<String> {
    let wanted: String = wanted.to_lowercase().chars().take(100).collect();
    let likeness = |name: &str| strsim::sorensen_dice(&wanted, name) + strsim::jaro_winkler(&wanted, name);
    let mut scored: Vec<_> = names.into_iter().map(|name| (likeness(&name.to_lowercase()), name)).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.into_iter().take(count).map(|(_, name)| name.into()).collect()
}
