//! Characters that look like a space, or like nothing, and that YAML takes for text. They come with text that is pasted.

fn name(character: char) -> Option<&'static str> {
    match character {
        '\u{a0}' => Some("a no-break space"),
        '\u{200b}'..='\u{200d}' | '\u{2060}' | '\u{feff}' => Some("an invisible character"),
        other => (other.is_whitespace() && !other.is_ascii()).then_some("an unusual space"),
    }
}

pub fn is_odd(character: char) -> bool {
    name(character).is_some()
}

/// What is wrong with a line that has one in its indentation, after its dash, or on either side of its key's colon.
pub fn misplaced(line: &str) -> Option<String> {
    let content = line.trim_start_matches([' ', '-']);
    let (key, value) =
        content.split_once(':').filter(|(key, _)| !key.contains(['#', '"', '\'', ' '])).unwrap_or_default();
    let odd = content.chars().take(1).chain(key.chars()).chain(value.chars().take(1)).find(|it| is_odd(*it))?;
    Some(format!(
        "this line has {} (U+{:04X}), which YAML takes for text; retype its spaces",
        name(odd)?,
        u32::from(odd)
    ))
}
