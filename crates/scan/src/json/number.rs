//! The grammar of a number.

/// The part of a number that the last byte belonged to.
#[derive(Clone, Copy, PartialEq)]
pub enum Number {
    Start,
    Minus,
    Zero,
    Integer,
    Point,
    Fraction,
    E,
    ExponentSign,
    Exponent,
}

impl Number {
    /// Takes the bytes that continue the number, and returns how many they are.
    pub fn feed(&mut self, input: &[u8]) -> usize {
        use Number::*;
        for (at, byte) in input.iter().enumerate() {
            *self = match (*self, byte) {
                (Start, b'-') => Minus,
                (Start | Minus, b'0') => Zero,
                (Start | Minus | Integer, b'0'..=b'9') => Integer,
                (Zero | Integer, b'.') => Point,
                (Point | Fraction, b'0'..=b'9') => Fraction,
                (Zero | Integer | Fraction, b'e' | b'E') => E,
                (E, b'+' | b'-') => ExponentSign,
                (E | ExponentSign | Exponent, b'0'..=b'9') => Exponent,
                _ => return at,
            };
        }
        input.len()
    }

    pub fn may_end(self) -> bool {
        matches!(self, Number::Zero | Number::Integer | Number::Fraction | Number::Exponent)
    }
}
