//! A GGUF writer that shares no code with the product and checks nothing, to make any file.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

#[derive(Clone)]
pub enum Value {
    U16(u16),
    U32(u32),
    I32(i32),
    F32(f32),
    Bool(bool),
    Text(String),
    Array(Vec<Value>),
}

#[derive(Clone)]
pub struct Tensor {
    pub name: String,
    /// The length of a row comes first.
    pub shape: Vec<usize>,
    /// ggml's number for the type.
    pub kind: u32,
    pub data: Vec<u8>,
}

#[derive(Clone, Default)]
pub struct Gguf {
    pub metadata: BTreeMap<String, Value>,
    pub tensors: Vec<Tensor>,
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl Value {
    /// The type's number, and the bytes.
    fn encode(&self) -> (u32, Vec<u8>) {
        match self {
            Self::U16(number) => (2, number.to_le_bytes().into()),
            Self::U32(number) => (4, number.to_le_bytes().into()),
            Self::I32(number) => (5, number.to_le_bytes().into()),
            Self::F32(number) => (6, number.to_le_bytes().into()),
            Self::Bool(flag) => (7, vec![u8::from(*flag)]),
            Self::Text(text) => (8, sized(text)),
            Self::Array(items) => {
                let mut bytes = items[0].encode().0.to_le_bytes().to_vec();
                bytes.extend(long(items.len()));
                bytes.extend(items.iter().flat_map(|item| item.encode().1));
                (9, bytes)
            }
        }
    }
}

/// Takes the parts of a GGUF from the front of its bytes.
struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn bytes<const N: usize>(&mut self) -> [u8; N] {
        self.0.split_off(..N).unwrap().try_into().unwrap()
    }

    fn word(&mut self) -> u32 {
        u32::from_le_bytes(self.bytes())
    }

    fn long(&mut self) -> usize {
        u64::from_le_bytes(self.bytes()) as usize
    }

    fn text(&mut self) -> String {
        let length = self.long();
        String::from_utf8(self.0.split_off(..length).unwrap().into()).unwrap()
    }

    fn value(&mut self, kind: u32) -> Value {
        match kind {
            4 => Value::U32(self.word()),
            5 => Value::I32(self.word().cast_signed()),
            6 => Value::F32(f32::from_bits(self.word())),
            7 => Value::Bool(self.bytes() == [1]),
            8 => Value::Text(self.text()),
            9 => {
                let kind = self.word();
                Value::Array((0..self.long()).map(|_| self.value(kind)).collect())
            }
            _ => panic!("a value has the type {kind}"),
        }
    }
}

fn long(number: usize) -> [u8; 8] {
    (number as u64).to_le_bytes()
}

fn sized(text: &str) -> Vec<u8> {
    [&long(text.len()), text.as_bytes()].concat()
}

impl Gguf {
    pub fn of_f32_file(bytes: &[u8]) -> Self {
        let mut reader = Reader(&bytes[8..]);
        let [tensors, keys] = [reader.long(), reader.long()];
        let mut file = Self::default();
        for _ in 0..keys {
            let (key, kind) = (reader.text(), reader.word());
            file.set(&key, reader.value(kind));
        }
        let places = Vec::from_iter((0..tensors).map(|_| {
            let name = reader.text();
            let shape = Vec::from_iter((0..reader.word()).map(|_| reader.long()));
            (name, shape, reader.word(), reader.long())
        }));
        let data = &bytes[(bytes.len() - reader.0.len()).next_multiple_of(32)..];
        for (name, shape, kind, offset) in places {
            let data = data[offset..][..4 * shape.iter().product::<usize>()].into();
            file.tensors.push(Tensor {
                name,
                shape,
                kind,
                data,
            });
        }
        file
    }

    pub fn set(&mut self, key: &str, value: impl Into<Value>) -> &mut Self {
        self.metadata.insert(key.to_owned(), value.into());
        self
    }

    pub fn add_f32(&mut self, name: &str, shape: &[usize], values: &[f32]) {
        let data = values
            .iter()
            .flat_map(|value| value.to_le_bytes())
            .collect();
        self.tensors.push(Tensor {
            name: name.to_owned(),
            shape: shape.to_vec(),
            kind: 0,
            data,
        });
    }

    pub fn bytes(&self) -> Vec<u8> {
        let mut file = [
            &b"GGUF\x03\0\0\0"[..],
            &long(self.tensors.len()),
            &long(self.metadata.len()),
        ]
        .concat();
        for (key, value) in &self.metadata {
            let (kind, bytes) = value.encode();
            file.extend([sized(key), kind.to_le_bytes().into(), bytes].concat());
        }
        let mut data = Vec::new();
        for tensor in &self.tensors {
            file.extend(sized(&tensor.name));
            file.extend((tensor.shape.len() as u32).to_le_bytes());
            file.extend(tensor.shape.iter().copied().flat_map(long));
            file.extend(tensor.kind.to_le_bytes());
            file.extend(long(data.len()));
            data.extend_from_slice(&tensor.data);
            data.resize(data.len().next_multiple_of(32), 0);
        }
        file.resize(file.len().next_multiple_of(32), 0);
        file.extend_from_slice(&data);
        file
    }

    pub fn write(&self, path: impl AsRef<Path>) -> PathBuf {
        fs::write(&path, self.bytes()).unwrap();
        path.as_ref().to_owned()
    }

    /// Writes `STEM-00001-of-0000N.gguf` and the rest, as llama-gguf-split does.
    pub fn write_split(&self, folder: &Path, stem: &str, count: usize) -> Vec<PathBuf> {
        let shares = self
            .tensors
            .chunks(self.tensors.len().div_ceil(count))
            .enumerate();
        let write = |(index, tensors): (usize, &[Tensor])| {
            let metadata = if index == 0 {
                self.metadata.clone()
            } else {
                BTreeMap::new()
            };
            Self {
                metadata,
                tensors: tensors.to_vec(),
            }
            .set("split.no", Value::U16(index as u16))
            .set("split.count", Value::U16(count as u16))
            .set("split.tensors.count", Value::I32(self.tensors.len() as i32))
            .write(folder.join(format!("{stem}-{:05}-of-{count:05}.gguf", index + 1)))
        };
        shares.map(write).collect()
    }
}
