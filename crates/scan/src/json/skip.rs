//! Passes over an unwanted string, object or array without checking it.

use super::search;

#[derive(Clone, Copy, Default)]
pub struct Skip {
    open_containers: u64,
    is_in_string: bool,
    is_escaped: bool,
}

impl Skip {
    pub fn is_in_string(&self) -> bool {
        self.is_in_string
    }

    /// Takes the value from its first byte. Returns how many bytes it took, if the value ended.
    pub fn feed(&mut self, input: &[u8]) -> Option<usize> {
        let mut at = 0;
        loop {
            if self.is_escaped {
                input.get(at)?;
                at += 1;
                self.is_escaped = false;
            }
            let rest = input.get(at..)?;
            at += if self.is_in_string { search::plain_text(rest) } else { search::flat_values(rest) };
            match input.get(at)? {
                b'"' => self.is_in_string = !self.is_in_string,
                b'\\' => self.is_escaped = true,
                b'{' | b'[' => self.open_containers += 1,
                b'}' | b']' => self.open_containers = self.open_containers.saturating_sub(1),
                _ => {}
            }
            at += 1;
            if self.open_containers == 0 && !self.is_in_string {
                return Some(at);
            }
        }
    }
}

/// The length of the value that `input` starts with, if that is all there and is `null`, a whole number, or a string
/// without escapes.
pub fn whole_scalar(input: &[u8]) -> Option<usize> {
    match input {
        [b'"', text @ ..] => Some(search::plain_text(text)).filter(|at| text.get(*at) == Some(&b'"')).map(|at| at + 2),
        [b'n', b'u', b'l', b'l', ..] => Some(4),
        [b'0', b',' | b'}', ..] => Some(1),
        [b'1'..=b'9', ..] => input.iter().position(|it| !it.is_ascii_digit()).filter(|at| b",}".contains(&input[*at])),
        _ => None,
    }
}
