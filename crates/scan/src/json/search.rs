//! Finds the next byte that matters, many bytes at a time.

const BLOCK: usize = 16;

/// The offset of the first byte that passes `test`, or the input's length.
///
/// The compiler turns the test of a block into vector instructions, provided that `test` has no
/// branches. Most runs are short, and for those this is quicker than a call of `memchr`.
#[inline]
fn first(input: &[u8], test: impl Fn(u8) -> bool) -> usize {
    let (blocks, tail) = input.as_chunks::<BLOCK>();
    for (index, block) in blocks.iter().enumerate() {
        let mut marks = [0; BLOCK];
        for (mark, byte) in marks.iter_mut().zip(block) {
            *mark = if test(*byte) { 0xFF } else { 0 };
        }
        let marks = u128::from_le_bytes(marks);
        if marks != 0 {
            return index * BLOCK + marks.trailing_zeros() as usize / 8;
        }
    }
    blocks.len() * BLOCK + tail.iter().position(|byte| test(*byte)).unwrap_or(tail.len())
}

/// How many bytes at the start of a string's rest stand for themselves.
#[inline]
pub fn plain_text(input: &[u8]) -> usize {
    first(input, |byte| (byte == b'"') | (byte == b'\\') | (byte < b' '))
}

/// How many bytes precede the next quote, bracket or brace.
#[inline]
pub fn flat_values(input: &[u8]) -> usize {
    // A bracket and its brace differ in one bit.
    first(input, |byte| (byte == b'"') | (byte | 0x20 == b'{') | (byte | 0x20 == b'}'))
}
