//! What each task asks of Slurm. None of it enters a hash.

use serde::{Deserialize, Deserializer};

/// Slurm's own default is one CPU, which cannot sample as fast as a GPU decodes.
const CPUS_BESIDE_A_GPU: &str = "4";

/// From flags, or from the manifest's `[slurm]` table. Slurm itself checks the values.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Resources {
    pub partition: Option<String>,
    pub finish_partition: Option<String>,
    #[serde(deserialize_with = "text_or_number")]
    #[cfg_attr(test, schemars(with = "serde_json::Value"))]
    pub gpus: Option<String>,
    #[serde(deserialize_with = "text_or_number")]
    #[cfg_attr(test, schemars(with = "serde_json::Value"))]
    pub time: Option<String>,
    #[serde(deserialize_with = "text_or_number")]
    #[cfg_attr(test, schemars(with = "serde_json::Value"))]
    pub cpus: Option<String>,
    #[serde(deserialize_with = "text_or_number")]
    #[cfg_attr(test, schemars(with = "serde_json::Value"))]
    pub memory: Option<String>,
    pub account: Option<String>,
    pub qos: Option<String>,
    pub constraint: Option<String>,
}

impl Resources {
    /// These, with `other`'s where these have none.
    pub fn or(self, other: Self) -> Self {
        Self {
            partition: self.partition.or(other.partition),
            finish_partition: self.finish_partition.or(other.finish_partition),
            gpus: self.gpus.or(other.gpus),
            time: self.time.or(other.time),
            cpus: self.cpus.or(other.cpus),
            memory: self.memory.or(other.memory),
            account: self.account.or(other.account),
            qos: self.qos.or(other.qos),
            constraint: self.constraint.or(other.constraint),
        }
    }

    /// The `sbatch` options of the job that finishes the folder, which needs no GPU.
    pub fn for_finish(&self) -> Vec<String> {
        self.for_any(&self.finish_partition.clone().or(self.partition.clone()))
    }

    fn for_any(&self, partition: &Option<String>) -> Vec<String> {
        options([
            ("partition", partition),
            ("time", &self.time),
            ("mem", &self.memory),
            ("account", &self.account),
            ("qos", &self.qos),
        ])
    }

    /// The `sbatch` options of the shards, which are told to run `threads` threads.
    pub fn for_shards(&self, threads: Option<String>) -> Vec<String> {
        // Unlike `--gpus`, `--gres` works with every one of Slurm's selection plugins.
        let gpus = self.gpus.as_ref().filter(|gpus| *gpus != "0");
        let for_sampling = gpus.map(|_| CPUS_BESIDE_A_GPU.into());
        let more = options([
            ("gres", &gpus.map(|gpus| format!("gpu:{gpus}"))),
            (
                "cpus-per-task",
                &self.cpus.clone().or(threads).or(for_sampling),
            ),
            ("constraint", &self.constraint),
        ]);
        [self.for_any(&self.partition), more].concat()
    }
}

fn options<const N: usize>(values: [(&str, &Option<String>); N]) -> Vec<String> {
    let option =
        |(name, value): (&str, &Option<String>)| Some(format!("--{name}={}", value.as_ref()?));
    values.into_iter().filter_map(option).collect()
}

/// Takes `gpus = 1` and `time = 04:00:00` as well as their quoted forms.
fn text_or_number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => Ok(Some(text)),
        toml::Value::Integer(number) => Ok(Some(number.to_string())),
        toml::Value::Datetime(time) => Ok(Some(time.to_string())),
        _ => Err(serde::de::Error::custom("expected text or a whole number")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gpu_comes_with_cpus_and_the_finishing_job_can_run_elsewhere() {
        let resources: Resources =
            toml::from_str("partition = 'gpu'\nfinish_partition = 'cpu'\ngpus = 1").unwrap();
        assert_eq!(
            resources.for_shards(None),
            ["--partition=gpu", "--gres=gpu:1", "--cpus-per-task=4"]
        );
        assert_eq!(
            resources.for_shards(Some("2".into()))[2],
            "--cpus-per-task=2"
        );
        assert_eq!(resources.for_finish(), ["--partition=cpu"]);
    }
}
