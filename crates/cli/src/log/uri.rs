//! A request's path as nginx's locations see it.

use percent_encoding::percent_decode;

/// Whether [`normalize`] would leave the path as it is.
pub fn is_normal(path: &[u8]) -> bool {
    !path.contains(&b'%') && path.windows(2).all(|pair| pair != b"//" && pair != b"/.")
}

/// `$uri` for a path as it was sent: decoded, with slashes merged and dots resolved. `None` for one that nginx answers
/// with 400.
pub fn normalize(path: &[u8]) -> Option<Vec<u8>> {
    let is_escape = |rest: &[u8]| rest.get(..2).is_some_and(|it| it != b"00" && it.iter().all(u8::is_ascii_hexdigit));
    path.split(|byte| *byte == b'%').skip(1).all(is_escape).then_some(())?;
    let decoded: Vec<u8> = percent_decode(path).collect();
    let (mut segments, mut ends_in_slash) = (Vec::new(), true);
    for segment in decoded.split(|byte| *byte == b'/') {
        match segment {
            b"" | b"." => {}
            b".." => _ = segments.pop()?,
            _ => segments.push(segment),
        }
        ends_in_slash = matches!(segment, b"" | b"." | b"..");
    }
    segments.extend(ends_in_slash.then_some(&b""[..]));
    Some(segments.iter().flat_map(|segment| b"/".iter().chain(*segment)).copied().collect())
}
