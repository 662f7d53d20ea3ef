//! Reads tokens, numbers and lists of numbers, in the reader's encoding.

use std::str::FromStr;

use super::Reader;
use crate::error::{Result, ensure, error};
use crate::limits;
use crate::real::{Real, convert};

impl Reader {
    /// Whether `token` comes next.
    pub(crate) fn sees(&mut self, token: &str) -> Result<bool> {
        self.skip_space()?;
        Ok(self.starts_with(token.as_bytes())?
            && self
                .peek_at(token.len())?
                .is_none_or(|end| end.is_ascii_whitespace()))
    }

    /// Consumes `token` if it comes next.
    pub(crate) fn eat(&mut self, token: &str) -> Result<bool> {
        let found = self.sees(token)?;
        if found {
            self.take(token.len());
            self.eat_bytes(b" ")?;
        }
        Ok(found)
    }

    pub(crate) fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token)? {
            Ok(())
        } else {
            Err(self.expected(token))
        }
    }

    pub(crate) fn peek_token(&mut self) -> Result<String> {
        self.skip_space()?;
        let len = self.measure("token", limits::TOKEN, |byte| byte.is_ascii_whitespace())?;
        Ok(String::from_utf8_lossy(self.ahead(len)).into_owned())
    }

    pub(crate) fn token(&mut self) -> Result<String> {
        let token = self.peek_token()?;
        if !token.is_empty() && self.eat(&token)? {
            Ok(token)
        } else {
            Err(self.expected("a token"))
        }
    }

    #[inline]
    pub(super) fn text_number<T: FromStr>(&mut self, what: &str) -> Result<T> {
        self.skip_space()?;
        let len = self.measure("number", limits::TOKEN, |byte| {
            matches!(byte, 0..=b' ' | b']' | b';' | b',')
        })?;
        let number = str::from_utf8(self.ahead(len))
            .ok()
            .and_then(|text| text.parse().ok());
        let number = number.ok_or_else(|| self.expected(what))?;
        self.take(len);
        Ok(number)
    }

    pub(crate) fn int(&mut self) -> Result<i32> {
        if !self.is_binary() {
            self.text_number("an integer")
        } else if self.eat_bytes(&[4])? || self.eat_bytes(&[-4i8 as u8])? {
            // Unsigned integers carry their size negated.
            Ok(i32::from_le_bytes(self.array()?))
        } else {
            Err(self.expected("an integer"))
        }
    }

    /// An integer that counts something.
    pub(crate) fn count(&mut self) -> Result<usize> {
        non_negative(self.int()?)
    }

    pub(crate) fn real<T: Real>(&mut self) -> Result<T> {
        if !self.is_binary() {
            self.text_number("a number")
        } else if self.eat_bytes(&[4])? {
            Ok(T::narrow(f32::from_le_bytes(self.array()?).into()))
        } else if self.eat_bytes(&[8])? {
            Ok(T::narrow(f64::from_le_bytes(self.array()?)))
        } else {
            Err(self.expected("a number"))
        }
    }

    pub(crate) fn bool(&mut self) -> Result<bool> {
        self.skip_space()?;
        let value = self.eat_bytes(b"T")?;
        if value || self.eat_bytes(b"F")? {
            Ok(value)
        } else {
            Err(self.expected("T or F"))
        }
    }

    /// Reads `count` items without trusting `count` with any memory.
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

    pub(crate) fn ints(&mut self) -> Result<Vec<i32>> {
        self.int_tuples(1)
    }

    /// A list of `width`-tuples of integers, flattened.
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
        self.take(1);
        Ok(values)
    }

    pub(crate) fn vector<T: Real>(&mut self) -> Result<Vec<T>> {
        if !self.is_binary() {
            return self.bracketed_rows("a vector", |_| Ok(()));
        }
        let double = self.precision("FV", "DV", "a vector")?;
        let len = self.count()?;
        self.reals(len, double)
    }

    /// Reads the token that opens a binary object, and says whether it is the double-precision one.
    pub(crate) fn precision(&mut self, single: &str, double: &str, what: &str) -> Result<bool> {
        let is_double = self.eat(double)?;
        if is_double || self.eat(single)? {
            Ok(is_double)
        } else {
            Err(self.expected(what))
        }
    }

    pub(crate) fn reals<T: Real>(&mut self, count: usize, double: bool) -> Result<Vec<T>> {
        Ok(match double {
            _ if double == T::IS_DOUBLE => self.raw_values(count)?,
            true => convert(&self.raw_values::<f64>(count)?),
            false => convert(&self.raw_values::<f32>(count)?),
        })
    }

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
        Ok(self.starts_with(b"[")?
            && !self
                .peek_at(1)?
                .is_some_and(|byte| byte.is_ascii_alphabetic()))
    }

    /// A vector's values follow its bracket on the same line, and those of a matrix that Kaldi wrote do not.
    pub(crate) fn sees_values_after_bracket(&mut self) -> Result<bool> {
        let mut ahead = 1;
        while ahead < limits::TOKEN && matches!(self.peek_at(ahead)?, Some(b' ' | b'\t')) {
            ahead += 1;
        }
        Ok(self.starts_with(b"[")? && !matches!(self.peek_at(ahead)?, Some(b'\n' | b'\r')))
    }

    /// Reads text between brackets, and tells `end_row` the length of each row that is not empty.
    pub(crate) fn bracketed_rows<T: Real>(
        &mut self,
        what: &str,
        mut end_row: impl FnMut(usize) -> Result<()>,
    ) -> Result<Vec<T>> {
        self.open_bracket(what)?;
        let (mut values, mut row_start) = (Vec::new(), 0);
        loop {
            match self
                .peek()?
                .ok_or_else(|| error!("truncated: the file ends early, inside {what}"))?
            {
                b' ' | b'\t' => drop(self.take(1)),
                end @ (b'\n' | b'\r' | b';' | b']') => {
                    if values.len() > row_start {
                        end_row(values.len() - row_start)?;
                        row_start = values.len();
                    }
                    self.take(1);
                    if end == b']' {
                        values.shrink_to_fit();
                        return Ok(values);
                    }
                }
                _ => values.push(self.text_number("a number or ]")?),
            }
        }
    }

    /// Skips blanks, and says whether the line is over.
    pub(crate) fn at_line_end(&mut self) -> Result<bool> {
        while self.eat_bytes(b" ")? || self.eat_bytes(b"\t")? {}
        Ok(matches!(self.peek()?, None | Some(b'\n' | b'\r')))
    }
}

pub(crate) fn non_negative(size: i32) -> Result<usize> {
    ensure!(
        size >= 0,
        "expected a size, found the negative number {size}"
    );
    Ok(size as usize)
}
