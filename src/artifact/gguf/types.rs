//! ggml's tensor types and llama.cpp's file types, by the numbers that files store.

use std::fmt;

use anyhow::{Result, bail};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TensorType {
    Known(&'static Layout),
    /// A type of a fork, or of a later llama.cpp.
    Unknown(u32),
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Layout {
    pub id: u32,
    pub name: &'static str,
    pub block_weights: u64,
    pub block_bytes: u64,
}

const fn layout(id: u32, name: &'static str, block_weights: u64, block_bytes: u64) -> Layout {
    Layout {
        id,
        name,
        block_weights,
        block_bytes,
    }
}

const LAYOUTS: &[Layout] = &[
    layout(0, "F32", 1, 4),
    layout(1, "F16", 1, 2),
    layout(2, "Q4_0", 32, 18),
    layout(3, "Q4_1", 32, 20),
    layout(6, "Q5_0", 32, 22),
    layout(7, "Q5_1", 32, 24),
    layout(8, "Q8_0", 32, 34),
    layout(9, "Q8_1", 32, 36),
    layout(10, "Q2_K", 256, 84),
    layout(11, "Q3_K", 256, 110),
    layout(12, "Q4_K", 256, 144),
    layout(13, "Q5_K", 256, 176),
    layout(14, "Q6_K", 256, 210),
    layout(15, "Q8_K", 256, 292),
    layout(16, "IQ2_XXS", 256, 66),
    layout(17, "IQ2_XS", 256, 74),
    layout(18, "IQ3_XXS", 256, 98),
    layout(19, "IQ1_S", 256, 50),
    layout(20, "IQ4_NL", 32, 18),
    layout(21, "IQ3_S", 256, 110),
    layout(22, "IQ2_S", 256, 82),
    layout(23, "IQ4_XS", 256, 136),
    layout(24, "I8", 1, 1),
    layout(25, "I16", 1, 2),
    layout(26, "I32", 1, 4),
    layout(27, "I64", 1, 8),
    layout(28, "F64", 1, 8),
    layout(29, "IQ1_M", 256, 56),
    layout(30, "BF16", 1, 2),
    layout(34, "TQ1_0", 256, 54),
    layout(35, "TQ2_0", 256, 66),
    layout(39, "MXFP4", 32, 17),
    layout(40, "NVFP4", 64, 36),
    layout(41, "Q1_0", 128, 18),
    layout(42, "Q2_0", 64, 18),
];

impl TensorType {
    pub const F32: Self = Self::Known(&LAYOUTS[0]);
    pub const F16: Self = Self::Known(&LAYOUTS[1]);
    pub const BF16: Self = Self::Known(&LAYOUTS[28]);

    pub fn of_id(id: u32) -> Self {
        LAYOUTS
            .iter()
            .find(|layout| layout.id == id)
            .map_or(Self::Unknown(id), Self::Known)
    }

    /// A type that the quantizer can write, in any letter case.
    pub fn named(name: &str) -> Result<Self> {
        let writable = || {
            LAYOUTS
                .iter()
                .filter(|layout| FILE_TYPES.iter().any(|kind| kind.main_type == layout.id))
        };
        match writable().find(|layout| layout.name.eq_ignore_ascii_case(name.trim())) {
            Some(layout) => Ok(Self::Known(layout)),
            None => bail!(
                "`{name}` is not a tensor type; choose from {}",
                Vec::from_iter(writable().map(|layout| layout.name)).join(", ")
            ),
        }
    }

    pub fn id(self) -> u32 {
        match self {
            Self::Known(layout) => layout.id,
            Self::Unknown(id) => id,
        }
    }

    pub fn layout(self) -> Option<&'static Layout> {
        match self {
            Self::Known(layout) => Some(layout),
            Self::Unknown(_) => None,
        }
    }

    pub fn is_quantized(self) -> bool {
        self.layout().is_none_or(|layout| layout.block_weights > 1)
    }

    /// The size of a tensor, if the type is known and a row is a whole number of its blocks.
    pub fn bytes(self, width: u64, elements: u64) -> Option<u64> {
        let layout = self
            .layout()
            .filter(|layout| width.is_multiple_of(layout.block_weights))?;
        (elements / layout.block_weights).checked_mul(layout.block_bytes)
    }
}

impl fmt::Display for TensorType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Known(layout) => f.write_str(layout.name),
            Self::Unknown(id) => write!(f, "TYPE_{id}"),
        }
    }
}

/// A quantization recipe: what `general.file_type` names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileType {
    pub id: u32,
    pub name: &'static str,
    main_type: u32,
}

const fn recipe(id: u32, name: &'static str, main_type: u32) -> FileType {
    FileType {
        id,
        name,
        main_type,
    }
}

const FILE_TYPES: &[FileType] = &[
    recipe(0, "F32", 0),
    recipe(1, "F16", 1),
    recipe(32, "BF16", 30),
    recipe(7, "Q8_0", 8),
    recipe(18, "Q6_K", 14),
    recipe(17, "Q5_K_M", 13),
    recipe(16, "Q5_K_S", 13),
    recipe(9, "Q5_1", 7),
    recipe(8, "Q5_0", 6),
    recipe(15, "Q4_K_M", 12),
    recipe(14, "Q4_K_S", 12),
    recipe(3, "Q4_1", 3),
    recipe(2, "Q4_0", 2),
    recipe(25, "IQ4_NL", 20),
    recipe(30, "IQ4_XS", 23),
    recipe(38, "MXFP4_MOE", 39),
    recipe(39, "NVFP4", 40),
    recipe(13, "Q3_K_L", 11),
    recipe(12, "Q3_K_M", 11),
    recipe(11, "Q3_K_S", 11),
    recipe(27, "IQ3_M", 21),
    recipe(26, "IQ3_S", 21),
    recipe(22, "IQ3_XS", 21),
    recipe(23, "IQ3_XXS", 18),
    recipe(10, "Q2_K", 10),
    recipe(21, "Q2_K_S", 10),
    recipe(41, "Q2_0", 42),
    recipe(29, "IQ2_M", 22),
    recipe(28, "IQ2_S", 17),
    recipe(20, "IQ2_XS", 17),
    recipe(19, "IQ2_XXS", 16),
    recipe(37, "TQ2_0", 35),
    recipe(36, "TQ1_0", 34),
    recipe(31, "IQ1_M", 29),
    recipe(24, "IQ1_S", 19),
    recipe(40, "Q1_0", 41),
];

impl FileType {
    pub fn of_id(id: u64) -> Option<Self> {
        FILE_TYPES
            .iter()
            .copied()
            .find(|kind| u64::from(kind.id) == id)
    }

    /// Reads a name in any letter case. As in llama-quantize, `Q4_K` stands for `Q4_K_M`.
    pub fn named(name: &str) -> Result<Self> {
        let wanted = name.trim().to_ascii_uppercase().replace('-', "_");
        let find = |name: &str| FILE_TYPES.iter().find(|kind| kind.name == name);
        let medium = || find(&format!("{wanted}_M")).filter(|_| wanted.ends_with("_K"));
        let Some(kind) = find(&wanted).or_else(medium) else {
            let names: Vec<_> = FILE_TYPES.iter().map(|kind| kind.name).collect();
            bail!(
                "`{name}` is not a quantization type; choose from {}",
                names.join(", ")
            );
        };
        Ok(*kind)
    }

    /// The type that the recipe gives to most tensors.
    pub fn main_type(self) -> TensorType {
        TensorType::of_id(self.main_type)
    }
}

/// The values of `tokenizer.ggml.token_type`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenType {
    Normal = 1,
    Unknown = 2,
    Control = 3,
    UserDefined = 4,
    Unused = 5,
}
