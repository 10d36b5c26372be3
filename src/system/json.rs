//! JSON from other programs, whose text is not always whole Unicode.

use serde_json::Value;

/// Skips a BOM, and replaces broken characters rather than lose the message.
pub fn lenient(bytes: &[u8]) -> serde_json::Result<Value> {
    let json = String::from_utf8_lossy(bytes);
    let json = json.trim_start_matches('\u{feff}');
    serde_json::from_str(json).or_else(|_| serde_json::from_str(&whole_characters(json)))
}

/// JavaScript programs cut long text inside an emoji, and escape the half that is left.
fn whole_characters(json: &str) -> String {
    let half = |text: &str| {
        let unit = u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok()?;
        (0xd800..=0xdfff).contains(&unit).then_some(unit)
    };
    let (mut mended, mut rest) = (String::new(), json);
    while let Some(at) = rest.find('\\') {
        let (plain, escape) = rest.split_at(at);
        let (length, replacement) = match half(escape) {
            Some(..0xdc00) if half(&escape[6..]) >= Some(0xdc00) => (12, None),
            Some(_) => (6, Some("\u{fffd}")),
            None => (escape.ceil_char_boundary(2), None),
        };
        mended.extend([plain, replacement.unwrap_or(&escape[..length])]);
        rest = &escape[length..];
    }
    mended + rest
}
