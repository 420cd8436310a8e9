use std::fs;
use std::process::Stdio;

use super::gguf::{Gguf, Value};
use super::tiny::{Random, Tiny, TinyFile};
use super::{Desk, inspect, sha256_of};
use crate::support::{Printed, assert_has, exits, process};

/// One layer that is wide enough for K-quants.
pub fn wide() -> Gguf {
    let mut file = Tiny {
        width: 256,
        ..Tiny::default()
    }
    .gguf();
    file.tensors
        .retain(|tensor| !tensor.name.starts_with("blk.1."));
    file.set("llama.block_count", Value::U32(1));
    file
}

pub fn quantize(desk: &Desk, code: i32, arguments: &str) -> Printed {
    let mut command = desk.burette();
    command
        .env("RAYON_NUM_THREADS", "1")
        .arg("quantize")
        .args(arguments.split(' '));
    exits(code, command.args(["--out", "q.gguf"]))
}

/// Writes one importance matrix for `model` as `i.gguf` and `i.dat`.
fn write_importance(desk: &Desk, model: &Gguf, least: f32) {
    let matrices = model
        .tensors
        .iter()
        .filter(|it| it.shape.len() == 2 && it.name.starts_with("blk."));
    let mut modern = Gguf::default();
    modern.set("general.type", "imatrix");
    let mut legacy = (matrices.clone().count() as i32).to_le_bytes().to_vec();
    for tensor in matrices {
        let (name, width) = (&tensor.name, tensor.shape[0]);
        let sums: Vec<_> = Random(3)
            .values(width, 2.0)
            .iter()
            .map(|it| it * it + least)
            .collect();
        modern.add_f32(&format!("{name}.in_sum2"), &[width, 1], &sums);
        modern.add_f32(&format!("{name}.counts"), &[1, 1], &[4.0]);
        legacy.extend(
            (name.len() as i32)
                .to_le_bytes()
                .iter()
                .chain(name.as_bytes()),
        );
        legacy.extend(
            [4, width as i32]
                .iter()
                .flat_map(|number| number.to_le_bytes()),
        );
        legacy.extend(sums.iter().flat_map(|sum| sum.to_le_bytes()));
    }
    modern.write(desk.path("i.gguf"));
    fs::write(desk.path("i.dat"), legacy).unwrap();
}

#[test]
fn every_type_comes_out_under_its_label_with_sizes_that_add_up() {
    let desk = Desk::new();
    let mut model = wide();
    // Small matrices keep the slow i-quants quick; the quantizer checks no shape.
    for tensor in model
        .tensors
        .iter_mut()
        .filter(|tensor| tensor.shape.len() == 2)
    {
        tensor.shape[1] = 16;
        tensor.data.truncate(tensor.shape[0] * 16 * 4);
    }
    model.write(desk.path("in.gguf"));
    write_importance(&desk, &model, 0.1);
    let types = "F16 BF16 Q8_0 Q6_K Q5_K_M Q5_1 Q5_0 Q4_K_S Q4_1 Q4_0 IQ4_NL IQ4_XS Q3_K_L Q3_K_S \
        IQ3_M IQ3_XXS Q2_K Q2_K_S Q2_0 IQ2_XXS TQ2_0 TQ1_0 Q1_0";
    let mut first_header = None;
    for label in types.split(' ') {
        quantize(
            &desk,
            0,
            &format!("in.gguf --imatrix i.gguf --to {}", label.to_lowercase()),
        );
        let facts = inspect(&desk.path("q.gguf"));
        assert_eq!(facts["quant"], label);
        let header =
            facts["size_bytes"].as_u64().unwrap() - facts["tensor_bytes"].as_u64().unwrap();
        // Only the tensors differ between the files, so a wrong block size would show here.
        assert_eq!(header, *first_header.get_or_insert(header), "{label}");
    }
}

#[test]
fn both_formats_of_an_importance_matrix_give_the_same_weights_and_not_those_without_one() {
    let desk = Desk::new();
    wide().write_split(&desk.path(""), "in", 2);
    write_importance(&desk, &wide(), 0.1);
    let hash = |flags: &str| {
        quantize(
            &desk,
            0,
            &format!("in-00002-of-00002.gguf --to Q4_K{flags}"),
        );
        // The header names the matrix by its hash, so only the tensors after it can be equal.
        let size = inspect(&desk.path("q.gguf"))["tensor_bytes"]
            .as_u64()
            .unwrap() as usize;
        let file = fs::read(desk.path("q.gguf")).unwrap();
        super::sha256(&file[file.len() - size..])
    };
    assert_eq!(hash(" --imatrix i.gguf"), hash(" --imatrix i.dat"));
    assert_ne!(hash(" --imatrix i.gguf"), hash(""));
}

#[test]
#[ignore = "needs llama-quantize and llama-imatrix"]
fn a_matrix_from_llama_imatrix_gives_the_weights_that_llama_quantize_gives() {
    let desk = Desk::new();
    wide().write(desk.path("in.gguf"));
    fs::write(
        desk.path("text"),
        "The quick brown fox jumps over the lazy dog. ".repeat(8),
    )
    .unwrap();
    let run = |line: &str| {
        let mut words = line.split(' ');
        let mut command = assert_cmd::Command::new(words.next().unwrap());
        command
            .args(words)
            .current_dir(desk.path(""))
            .assert()
            .success();
    };
    for format in ["gguf", "dat"] {
        run(&format!(
            "llama-imatrix -m in.gguf -f text -c 128 -t 1 -o i.{format} --output-format {format}"
        ));
        run(&format!(
            "llama-quantize --imatrix i.{format} in.gguf theirs.gguf Q4_K_M 1"
        ));
        quantize(
            &desk,
            0,
            &format!("in.gguf --to Q4_K_M --imatrix i.{format}"),
        );
        let size = inspect(&desk.path("q.gguf"))["tensor_bytes"]
            .as_u64()
            .unwrap() as usize;
        let [ours, theirs] =
            ["q.gguf", "theirs.gguf"].map(|name| fs::read(desk.path(name)).unwrap());
        assert!(
            ours[ours.len() - size..] == theirs[theirs.len() - size..],
            "{format}"
        );
    }
}

#[test]
fn what_would_fail_or_abort_in_llama_cpp_is_refused_and_leaves_no_file() {
    let desk = Desk::new();
    wide().write(desk.path("in.gguf"));
    quantize(&desk, 0, "in.gguf --to Q8_0");
    fs::rename(desk.path("q.gguf"), desk.path("q8.gguf")).unwrap();
    wide()
        .set("llama.block_count", Value::U32(600))
        .write(desk.path("deep.gguf"));
    wide()
        .set("llama.expert_count", Value::U32(4))
        .write(desk.path("experts.gguf"));
    wide()
        .set("general.architecture", "novel")
        .set("novel.block_count", Value::U32(1))
        .write(desk.path("novel.gguf"));
    let mut broken = wide();
    broken.tensors[0].data[..4].copy_from_slice(&f32::NAN.to_le_bytes());
    broken.write(desk.path("nan.gguf"));
    write_importance(&desk, &Tiny::default().gguf(), 0.1);
    fs::rename(desk.path("i.gguf"), desk.path("foreign.gguf")).unwrap();
    write_importance(&desk, &wide(), -1.0);
    fs::write(
        desk.path("cut.dat"),
        &fs::read(desk.path("i.dat")).unwrap()[..99],
    )
    .unwrap();

    let before = fs::read_dir(desk.path("")).unwrap().count();
    for (arguments, reason) in [
        ("in.gguf --to Q9", "choose from"),
        ("q8.gguf --to Q4_0", "quantized already"),
        ("deep.gguf --to Q4_0", "600 layers"),
        ("experts.gguf --to Q4_0", "experts"),
        ("novel.gguf --to Q4_0", "novel"),
        ("nan.gguf --to Q4_0", "nan"),
        ("in.gguf --to IQ2_XS", "--imatrix"),
        ("in.gguf --to IQ2_XS --imatrix i.dat", "negative"),
        ("in.gguf --to Q4_0 --imatrix foreign.gguf", "another model"),
        ("in.gguf --to Q4_0 --imatrix cut.dat", "truncated"),
        (
            "in.gguf --to Q4_0 --imatrix q8.gguf",
            "another kind of GGUF",
        ),
    ] {
        assert_has(&quantize(&desk, 2, arguments).err, &[reason]);
    }
    assert_eq!(fs::read_dir(desk.path("")).unwrap().count(), before);

    let sound = sha256_of(&wide().write(desk.path("q.gguf")));
    assert_has(
        &quantize(&desk, 2, "./q.gguf --to Q4_0").err,
        &["replace an input"],
    );
    assert_eq!(sha256_of(&desk.path("q.gguf")), sound);
}

#[test]
fn processes_that_need_the_same_quant_make_it_once() {
    let desk = Desk::new();
    let source = sha256_of(&wide().write(desk.path("in.gguf")));
    let mut lock = desk.lock("name = 'f'\npath = 'in.gguf'\nscore = false\n[[artifact]]\nfrom = 'f'\nquantize = 'Q4_K_M'");
    let start = |out: &str| {
        let mut command = process();
        command
            .current_dir(desk.path(""))
            .env("BURETTE_CACHE", desk.path("cache"));
        command
            .args(["lock", "m.toml", "--out", out])
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    };
    let outputs = ["a", "b", "c"]
        .map(start)
        .map(|child| child.wait_with_output().unwrap());
    assert!(outputs.iter().all(|output| output.status.success()));
    let makers = outputs
        .iter()
        .filter(|it| String::from_utf8_lossy(&it.stderr).contains("quantizing"));
    assert_eq!(makers.count(), 1);

    let locked = &desk.locked(&mut lock)[0];
    assert_eq!(locked["name"], "Tiny-Q4_K_M.gguf");
    assert_eq!(locked["origin"]["from"], source);
    assert_eq!(
        locked["sha256"],
        sha256_of(&desk.files("cache", ".gguf")[0])
    );
}
