use unicode_normalization::UnicodeNormalization;

/// Where `wanted` is among the names. Unless one is spelled exactly so, case and the spaces around it do not count.
pub fn find_name<'a>(wanted: &str, mut names: impl Iterator<Item = &'a str> + Clone) -> Option<usize> {
    let folded = |name: &str| name.trim().to_lowercase().nfc().collect::<String>();
    let plain = folded(wanted);
    names.clone().position(|name| name == wanted).or_else(|| names.position(|name| folded(name) == plain))
}

/// The `count` names that are spelled most like `wanted`, nearest first.
pub fn nearest_names<'a>(wanted: &str, names: impl IntoIterator<Item = &'a str>, count: usize) -> Vec<String> {
    let wanted: String = wanted.to_lowercase().chars().take(100).collect();
    let likeness = |name: &str| strsim::sorensen_dice(&wanted, name) + strsim::jaro_winkler(&wanted, name);
    let mut scored: Vec<_> = names.into_iter().map(|name| (likeness(&name.to_lowercase()), name)).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.into_iter().take(count).map(|(_, name)| name.into()).collect()
}
