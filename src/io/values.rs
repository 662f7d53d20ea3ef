//! Reads tokens, numbers and lists of numbers, in the reader's encoding.
//!
//! A token is a word followed by white space, and looks the same in both encodings. A binary
//! number is one byte that gives its size, then its bytes in little-endian order.
//!
//! ```text
//! value      text        binary
//! token      <Dim>       "<Dim> "
//! integer    40          04 28 00 00 00
//! float      0.5         04 00 00 00 3f
//! boolean    T           "T"
//! integers   [ 1 2 ]     the integer 2, then 8 bytes of values
//! vector     [ 0.5 1 ]   "FV ", the integer 2, then 8 bytes of values
//! ```
//!
//! Methods named `sees*` only look ahead. `eat` consumes a token if it is there, and `expect` fails
//! if it is not.

use std::str::FromStr;

use byteorder::{ByteOrder, LittleEndian};

use super::Reader;
use crate::error::{Result, bail, ensure};
use crate::limits;
use crate::real::{Real, convert};

/// The size byte of an `i32` or an `f32`.
pub(super) const SIZE_32_BITS: u8 = 4;
/// The size byte of an `f64`.
const SIZE_64_BITS: u8 = 8;
/// The size byte of a `u32`. Kaldi negates the size of an unsigned type.
const SIZE_UNSIGNED_32_BITS: u8 = -4i8 as u8;

impl Reader {
    /// Skips white space, and says whether `token` comes next as a whole word.
    pub(crate) fn sees(&mut self, token: &str) -> Result<bool> {
        self.skip_space()?;
        if !self.starts_with(token.as_bytes())? {
            return Ok(false);
        }
        let following = self.peek_at(token.len())?;
        Ok(following.is_none_or(|byte| byte.is_ascii_whitespace()))
    }

    /// Consumes `token` if it comes next, and says whether it did.
    pub(crate) fn eat(&mut self, token: &str) -> Result<bool> {
        let found = self.sees(token)?;
        if found {
            self.take(token.len());
            // Only one space belongs to the token. Binary data may begin with a byte like it.
            self.eat_bytes(b" ")?;
        }
        Ok(found)
    }

    /// Consumes `token`, or fails with a message that shows what stands there.
    pub(crate) fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token)? {
            Ok(())
        } else {
            Err(self.expected(token))
        }
    }

    /// The next token, which stays unread. It is empty at the end of the stream.
    pub(crate) fn peek_token(&mut self) -> Result<String> {
        self.skip_space()?;
        let len = self.measure("token", limits::TOKEN, |byte| byte.is_ascii_whitespace())?;
        Ok(String::from_utf8_lossy(self.ahead(len)).into_owned())
    }

    /// Reads the next token, which must be valid UTF-8.
    pub(crate) fn token(&mut self) -> Result<String> {
        let token = self.peek_token()?;
        // `peek_token` replaces invalid bytes, and `eat` then finds no match.
        if !token.is_empty() && self.eat(&token)? {
            Ok(token)
        } else {
            Err(self.expected("a token"))
        }
    }

    /// Reads a number in text. `what` names it in the error, as in "expected an integer".
    #[inline]
    fn text_number<T: FromStr>(&mut self, what: &str) -> Result<T> {
        self.skip_space()?;
        let ends_number = |byte| matches!(byte, 0..=b' ' | b']' | b';' | b',');
        let len = self.measure("number", limits::TOKEN, ends_number)?;
        let text = str::from_utf8(self.ahead(len)).ok();
        let Some(number) = text.and_then(|text| text.parse().ok()) else {
            return Err(self.expected(what));
        };
        self.take(len);
        Ok(number)
    }

    /// Reads a 32-bit integer. In binary it may be marked as signed or as unsigned.
    pub(crate) fn int(&mut self) -> Result<i32> {
        if !self.is_binary() {
            self.text_number("an integer")
        } else if self.eat_bytes(&[SIZE_32_BITS])? || self.eat_bytes(&[SIZE_UNSIGNED_32_BITS])? {
            Ok(LittleEndian::read_i32(&self.array::<4>()?))
        } else {
            Err(self.expected("an integer"))
        }
    }

    /// Reads an integer that must not be negative, such as a size.
    pub(crate) fn count(&mut self) -> Result<usize> {
        non_negative(self.int()?)
    }

    /// Reads a floating-point number of either precision, and converts it to `T`.
    pub(crate) fn real<T: Real>(&mut self) -> Result<T> {
        if !self.is_binary() {
            return self.text_number("a number");
        }
        let value = if self.eat_bytes(&[SIZE_32_BITS])? {
            f64::from(LittleEndian::read_f32(&self.array::<4>()?))
        } else if self.eat_bytes(&[SIZE_64_BITS])? {
            LittleEndian::read_f64(&self.array::<8>()?)
        } else {
            return Err(self.expected("a number"));
        };
        Ok(T::narrow(value))
    }

    /// Reads `T` or `F`.
    pub(crate) fn bool(&mut self) -> Result<bool> {
        self.skip_space()?;
        if self.eat_bytes(b"T")? {
            Ok(true)
        } else if self.eat_bytes(b"F")? {
            Ok(false)
        } else {
            Err(self.expected("T or F"))
        }
    }

    /// Calls `read` `count` times, and collects the items.
    ///
    /// The list grows as items arrive, so a corrupt `count` cannot claim memory by itself.
    pub(crate) fn repeat<T>(
        &mut self,
        count: usize,
        mut read: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        for _ in 0..count {
            items.push(read(self)?);
        }
        Ok(items)
    }

    /// Reads a list of integers, which in text is `[ 1 2 3 ]`.
    pub(crate) fn ints(&mut self) -> Result<Vec<i32>> {
        self.int_tuples(1)
    }

    /// Reads a list of tuples of `width` integers, and flattens it: `[ 1,2 3,4 ]` gives 1, 2, 3, 4.
    pub(crate) fn int_tuples(&mut self, width: usize) -> Result<Vec<i32>> {
        if self.is_binary() {
            let count = self.count()?;
            return self.raw_values(count * width);
        }
        let mut values = Vec::new();
        self.open_bracket("a list of integers")?;
        while self.skip_space()? != Some(b']') {
            for index in 0..width {
                if index > 0 && !self.eat_bytes(b",")? {
                    return Err(self.expected("a comma"));
                }
                values.push(self.text_number("an integer or ]")?);
            }
        }
        self.take(1); // The closing bracket.
        Ok(values)
    }

    /// Reads a vector of either precision, and converts it to `T`.
    pub(crate) fn vector<T: Real>(&mut self) -> Result<Vec<T>> {
        if !self.is_binary() {
            return self.bracketed_rows("a vector", |_row_len| Ok(()));
        }
        let is_double = self.precision("FV", "DV", "a vector")?;
        let len = self.count()?;
        self.reals(len, is_double)
    }

    /// Reads the token that opens a binary object, and returns true for double precision.
    ///
    /// `what` names the object in the error, if neither token comes next.
    pub(crate) fn precision(
        &mut self,
        single_token: &str,
        double_token: &str,
        what: &str,
    ) -> Result<bool> {
        if self.eat(double_token)? {
            Ok(true)
        } else if self.eat(single_token)? {
            Ok(false)
        } else {
            Err(self.expected(what))
        }
    }

    /// Reads `count` binary values with no size bytes, and converts them to `T`.
    ///
    /// `is_double` gives their precision in the file.
    pub(crate) fn reals<T: Real>(&mut self, count: usize, is_double: bool) -> Result<Vec<T>> {
        if is_double == T::IS_DOUBLE {
            self.raw_values(count)
        } else if is_double {
            Ok(convert(&self.raw_values::<f64>(count)?))
        } else {
            Ok(convert(&self.raw_values::<f32>(count)?))
        }
    }

    /// Consumes the `[` that begins a list in text. `what` names the list in the error.
    fn open_bracket(&mut self, what: &str) -> Result<()> {
        self.skip_space()?;
        if self.eat_bytes(b"[")? {
            Ok(())
        } else {
            Err(self.expected(format_args!("[ to begin {what}")))
        }
    }

    /// Whether a bracket comes next that begins numbers, and not a word such as `[noise]`.
    pub(crate) fn sees_bracket(&mut self) -> Result<bool> {
        if !self.starts_with(b"[")? {
            return Ok(false);
        }
        let following = self.peek_at(1)?;
        Ok(following.is_none_or(|byte| !byte.is_ascii_alphabetic()))
    }

    /// Whether a bracket comes next, with more on the same line.
    ///
    /// That tells a text vector from a text matrix, where Kaldi ends the line after the bracket.
    pub(crate) fn sees_values_after_bracket(&mut self) -> Result<bool> {
        let mut offset = 1;
        while offset < limits::TOKEN && matches!(self.peek_at(offset)?, Some(b' ' | b'\t')) {
            offset += 1;
        }
        if !self.starts_with(b"[")? {
            return Ok(false);
        }
        let ends_line = matches!(self.peek_at(offset)?, Some(b'\n' | b'\r'));
        Ok(!ends_line)
    }

    /// Reads the numbers between two brackets in text, as one list.
    ///
    /// A row ends at a line end, a semicolon or the closing bracket. `end_row` gets the length of
    /// each row that is not empty, so that a matrix can check that they are all equal.
    pub(crate) fn bracketed_rows<T: Real>(
        &mut self,
        what: &str,
        mut end_row: impl FnMut(usize) -> Result<()>,
    ) -> Result<Vec<T>> {
        self.open_bracket(what)?;
        let mut values = Vec::new();
        let mut row_start = 0;
        loop {
            let Some(byte) = self.peek()? else {
                bail!("truncated: the file ends early, inside {what}");
            };
            match byte {
                b' ' | b'\t' => {
                    self.take(1);
                }
                b'\n' | b'\r' | b';' | b']' => {
                    if values.len() > row_start {
                        end_row(values.len() - row_start)?;
                        row_start = values.len();
                    }
                    self.take(1);
                    if byte == b']' {
                        values.shrink_to_fit();
                        return Ok(values);
                    }
                }
                _ => values.push(self.text_number("a number or ]")?),
            }
        }
    }

    /// Skips spaces and tabs, and says whether the line or the stream ends there.
    pub(crate) fn at_line_end(&mut self) -> Result<bool> {
        while let Some(b' ' | b'\t') = self.peek()? {
            self.take(1);
        }
        Ok(matches!(self.peek()?, None | Some(b'\n' | b'\r')))
    }
}

/// Converts a size that was read from a file, and rejects a negative one.
pub(crate) fn non_negative(size: i32) -> Result<usize> {
    ensure!(
        size >= 0,
        "expected a size, found the negative number {size}"
    );
    Ok(size as usize)
}
