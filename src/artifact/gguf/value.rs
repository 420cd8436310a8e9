//! Metadata values. They stay encoded until asked for, so a header takes no more memory than disk.

pub(super) const U32: u32 = 4;
pub(super) const I32: u32 = 5;
pub(super) const F32: u32 = 6;
pub(super) const BOOL: u32 = 7;
pub(super) const STRING: u32 = 8;
pub(super) const ARRAY: u32 = 9;
const F64: u32 = 12;

#[derive(Clone, Debug, PartialEq)]
pub struct Value {
    /// The format's number for the type of the value, or of an array's elements.
    pub(super) kind: u32,
    /// An array's length.
    pub(super) count: Option<u64>,
    pub(super) bytes: Vec<u8>,
}

/// The bytes that one value of a fixed-size type takes.
pub(super) fn width(kind: u32) -> Option<usize> {
    match kind {
        0 | 1 | BOOL => Some(1),
        2 | 3 => Some(2),
        U32 | I32 | F32 => Some(4),
        10..=12 => Some(8),
        _ => None,
    }
}

impl Value {
    pub fn as_text(&self) -> Option<&str> {
        let text = self.count.is_none().then(|| self.texts().next())??;
        str::from_utf8(text).ok()
    }

    /// A whole number that is not negative, or a flag as 0 or 1.
    pub fn as_number(&self) -> Option<u64> {
        self.count.is_none().then(|| self.numbers().next())??
    }

    /// Any single number. A 32-bit one is taken as its shortest decimal, so that 0.6 stays 0.6.
    pub fn as_real(&self) -> Option<f64> {
        let bytes = Some(&self.bytes[..]).filter(|_| self.count.is_none())?;
        match self.kind {
            F32 => f32::from_le_bytes(bytes.try_into().ok()?)
                .to_string()
                .parse()
                .ok(),
            F64 => Some(f64::from_le_bytes(bytes.try_into().ok()?)),
            I32 => Some(i32::from_le_bytes(bytes.try_into().ok()?).into()),
            _ => Some(self.as_number()? as f64),
        }
    }

    /// The strings of an array; none if it holds another type.
    pub fn texts(&self) -> impl Iterator<Item = &[u8]> {
        let mut rest = if self.kind == STRING {
            &self.bytes[..]
        } else {
            &[]
        };
        std::iter::from_fn(move || {
            let (length, tail) = rest.split_first_chunk()?;
            let length = usize::try_from(u64::from_le_bytes(*length)).ok()?;
            let (text, tail) = tail.split_at_checked(length)?;
            rest = tail;
            Some(text)
        })
    }

    /// The whole numbers of an array, `None` for a negative one; none if it holds another type.
    pub fn numbers(&self) -> impl Iterator<Item = Option<u64>> {
        let is_signed = matches!(self.kind, 1 | 3 | I32 | 11);
        let width = width(self.kind).filter(|_| !matches!(self.kind, F32 | F64));
        let cells = width
            .into_iter()
            .flat_map(|width| self.bytes.chunks_exact(width));
        cells.map(move |cell| {
            let is_negative = is_signed && cell.last().is_some_and(|byte| byte & 0x80 != 0);
            (!is_negative).then(|| {
                cell.iter()
                    .rfold(0, |sum, byte| sum << 8 | u64::from(*byte))
            })
        })
    }

    pub fn of_texts(texts: &[String]) -> Self {
        let bytes = texts.iter().flat_map(|text| encode_text(text)).collect();
        Self {
            kind: STRING,
            count: Some(texts.len() as u64),
            bytes,
        }
    }

    pub fn of_integers(numbers: &[i32]) -> Self {
        let bytes = numbers
            .iter()
            .flat_map(|number| number.to_le_bytes())
            .collect();
        Self {
            kind: I32,
            count: Some(numbers.len() as u64),
            bytes,
        }
    }

    pub fn of_counts(numbers: &[u32]) -> Self {
        Self {
            kind: U32,
            count: Some(numbers.len() as u64),
            bytes: numbers.iter().flat_map(|it| it.to_le_bytes()).collect(),
        }
    }

    fn single(kind: u32, bytes: impl Into<Vec<u8>>) -> Self {
        Self {
            kind,
            count: None,
            bytes: bytes.into(),
        }
    }
}

pub(super) fn encode_text(text: &str) -> Vec<u8> {
    [&(text.len() as u64).to_le_bytes(), text.as_bytes()].concat()
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::single(STRING, encode_text(text))
    }
}

impl From<u32> for Value {
    fn from(number: u32) -> Self {
        Self::single(U32, number.to_le_bytes())
    }
}

impl From<i32> for Value {
    fn from(number: i32) -> Self {
        Self::single(I32, number.to_le_bytes())
    }
}

impl From<f32> for Value {
    fn from(number: f32) -> Self {
        Self::single(F32, number.to_le_bytes())
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::single(BOOL, [u8::from(flag)])
    }
}
