//! The CPU instructions that llama.cpp was compiled for, against those that this CPU has.

use std::ffi::CStr;

use anyhow::{Result, ensure};
use llama_cpp_sys_2 as sys;

/// Fails on a CPU that would meet an illegal instruction. It is safe to call on any CPU.
pub fn check() -> Result<()> {
    let missing = compiled()
        .into_iter()
        .filter(|&(_, used, present)| used != 0 && !present);
    let missing: Vec<_> = missing.map(|(name, ..)| name).collect();
    ensure!(
        missing.is_empty(),
        "this binary was built for a CPU with {}, which this CPU lacks; build Burette on this \
         machine, or with `--features dynamic-backends` for a binary that suits any CPU",
        missing.join(", ")
    );
    Ok(())
}

/// The instructions that the running CPU backend uses, such as `AVX2 F16C FMA`.
pub(super) fn in_use() -> Result<String> {
    // SAFETY: the backend is initialised, and the text lives until the next call, which only
    // that initialisation makes.
    let info = unsafe { CStr::from_ptr(sys::llama_print_system_info()) }.to_string_lossy();
    // It reads `CUDA : ARCHS = 900 | CPU : AVX = 1 | AVX2 = 1 | OPENMP = 1 | `.
    let features = info
        .split_once("CPU : ")
        .map_or("", |(_, features)| features)
        .split(" | ");
    let names = features
        .take_while(|feature| !feature.contains(" : "))
        .filter_map(|feature| feature.strip_suffix(" = 1"));
    let libraries = ["LLAMAFILE", "OPENMP", "REPACK", "ACCELERATE", "KLEIDIAI"];
    let names: Vec<_> = names.filter(|name| !libraries.contains(name)).collect();
    // Only compiler flags of the user's own can have brought it back.
    ensure!(
        !names.contains(&"AMX_INT8"),
        "this binary has ggml's AMX code, which gives wrong results; build Burette again without RUSTFLAGS, CFLAGS and GGML_AMX_* settings"
    );
    Ok(if names.is_empty() {
        "no vector instructions".into()
    } else {
        names.join(" ")
    })
}

/// Each instruction set: its name, whether it is compiled in, and whether this CPU has it.
/// Backends that are loaded at run time are chosen to fit the CPU, so they have none.
fn compiled() -> Vec<(&'static str, i32, bool)> {
    cfg_select! {
        feature = "dynamic-backends" => Vec::new(),
        target_arch = "x86_64" => {
            use std::arch::is_x86_feature_detected as has;
            // SAFETY: each of these functions only returns a constant.
            unsafe {
                vec![
                    ("SSSE3", sys::ggml_cpu_has_ssse3(), has!("ssse3")),
                    ("AVX", sys::ggml_cpu_has_avx(), has!("avx")),
                    ("AVX2", sys::ggml_cpu_has_avx2(), has!("avx2")),
                    ("F16C", sys::ggml_cpu_has_f16c(), has!("f16c")),
                    ("FMA", sys::ggml_cpu_has_fma(), has!("fma")),
                    ("BMI2", sys::ggml_cpu_has_bmi2(), has!("bmi2")),
                    ("AVX_VNNI", sys::ggml_cpu_has_avx_vnni(), has!("avxvnni")),
                    ("AVX512", sys::ggml_cpu_has_avx512(), has!("avx512f")),
                    ("AVX512_VBMI", sys::ggml_cpu_has_avx512_vbmi(), has!("avx512vbmi")),
                    ("AVX512_VNNI", sys::ggml_cpu_has_avx512_vnni(), has!("avx512vnni")),
                    ("AVX512_BF16", sys::ggml_cpu_has_avx512_bf16(), has!("avx512bf16")),
                ]
            }
        }
        target_arch = "aarch64" => {
            use std::arch::is_aarch64_feature_detected as has;
            // SAFETY: each of these functions only returns a constant.
            unsafe {
                vec![
                    ("FP16_VA", sys::ggml_cpu_has_fp16_va(), has!("fp16")),
                    ("DOTPROD", sys::ggml_cpu_has_dotprod(), has!("dotprod")),
                    ("MATMUL_INT8", sys::ggml_cpu_has_matmul_int8(), has!("i8mm")),
                    ("SVE", sys::ggml_cpu_has_sve(), has!("sve")),
                ]
            }
        }
        _ => Vec::new(),
    }
}
