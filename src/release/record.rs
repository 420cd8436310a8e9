//! The release table as JSON and CSV: one flat record for each line and setup.

use serde_json::{Map, Value, json};

use super::Release;
use super::cautions;
use super::scores::{Line, ModelTable, backends};
use super::timings::Timing;
use crate::device::row::Metric;
use crate::schema::FormatVersion;

const METRICS: [(Metric, &str, &str); 4] = [
    (Metric::Prefill, "prefill", "prefill_tokens_per_s"),
    (Metric::Decode, "decode", "decode_tokens_per_s"),
    (Metric::Latency, "latency", "latency_ms"),
    (Metric::Memory, "memory", "memory_bytes"),
];

impl Release<'_> {
    pub(super) fn to_json(&self) -> Value {
        let answers = self.tables.iter().map(|table| json!({"model": table.model, "settings": table.settings, "lines": self.recommendations(table)}));
        json!({
            "format_version": FormatVersion,
            "rows": self.records(),
            "recommendations": Vec::from_iter(answers),
            "notes": self.notes(),
            "command": self.footer.command,
            "inputs": self.footer.inputs,
        })
    }

    pub(super) fn records(&self) -> Vec<Value> {
        let mut records = Vec::new();
        for table in &self.tables {
            for line in &table.lines {
                let (quality, timings) = (self.quality(table, line), self.timings.of(table, line));
                let timings = timings
                    .iter()
                    .map(Some)
                    .chain(timings.is_empty().then_some(None));
                records.extend(timings.map(|timing| {
                    let mut record = quality.clone();
                    record
                        .as_object_mut()
                        .into_iter()
                        .for_each(|fields| fields.extend(self.device(timing)));
                    record
                }));
            }
        }
        records
    }

    fn quality(&self, table: &ModelTable, line: &Line) -> Value {
        let (question, facts) = (&self.request.question, &line.artifact.facts);
        let (mut scores, mut kl, mut flagged) = (Map::new(), Map::new(), Map::new());
        for (index, column) in table.columns.iter().enumerate() {
            let Some(score) = &line.scores[index] else {
                continue;
            };
            let name = &column.eval.dataset.name;
            let peers = Vec::from_iter(
                table
                    .lines
                    .iter()
                    .filter_map(|line| Some(&line.scores[index].as_ref()?.row)),
            );
            let texts = Vec::from_iter(
                cautions::of_score(score, &peers)
                    .into_iter()
                    .map(|caution| caution.text),
            );
            scores.extend(
                column
                    .value(&score.row, question)
                    .map(|value| (name.clone(), json!(value))),
            );
            kl.extend(
                score
                    .row
                    .metrics
                    .get("kl")
                    .map(|value| (name.clone(), json!(value))),
            );
            flagged.extend((!texts.is_empty()).then(|| (name.clone(), json!(texts))));
        }
        let recovery = line.recovery.as_ref();
        let row = recovery
            .and_then(|recovery| recovery.row.as_ref())
            .filter(|row| row.retention.is_some());
        json!({
            "format_version": FormatVersion,
            "model": table.model,
            "settings": table.settings,
            "artifact": line.artifact.name,
            "artifact_sha256": line.artifact.sha256,
            "quant": line.artifact.quant(),
            "size_bytes": facts.size_bytes,
            "bits_per_weight": facts.bits_per_weight,
            "is_baseline": line.is_baseline,
            "scores": scores,
            "mean": table.mean(line, question),
            "retention": row.map(|row| row.retention),
            "retention_low": row.map(|row| row.retention_low),
            "retention_high": row.map(|row| row.retention_high),
            "kl": kl,
            "decision": recovery.map(|recovery| recovery.decision),
            "advice": recovery.map(|recovery| &recovery.advice),
            "cautions": flagged,
            "is_broken": line.is_broken(),
            "backend": backends(line.scores.iter().flatten()),
        })
    }

    fn device(&self, timing: Option<&Timing>) -> Map<String, Value> {
        let setup = timing.map(|timing| &self.timings.setups[timing.setup]);
        let mut fields = Map::new();
        fields.insert("device".into(), json!(setup.map(|setup| &setup.device)));
        fields.insert(
            "runtime".into(),
            json!(setup.map(|setup| setup.deployment.runtime.label())),
        );
        fields.insert(
            "runtime_flags".into(),
            json!(setup.map(|setup| &setup.deployment.runtime.flags)),
        );
        let mut sources = Map::new();
        for (metric, name, key) in METRICS {
            let counted = timing.and_then(|timing| timing.figures.get(&metric));
            let figure = counted.and_then(|counted| counted.row.result.as_ref().ok());
            fields.insert(key.into(), json!(figure.map(|figure| figure.mean)));
            if metric != Metric::Memory {
                fields.insert(
                    format!("{name}_stddev"),
                    json!(figure.map(|figure| figure.stddev)),
                );
            }
            let Some(counted) = counted else { continue };
            let (provenance, benchmark) = (&counted.row.provenance, counted.row.benchmark);
            let input = self.footer.device_file(&provenance.file);
            let source = json!({
                "file": input.map(|input| &input.path),
                "sha256": input.map(|input| input.sha256),
                "written_by": provenance.writer.to_string(),
                "submitter": provenance.submitter,
                "signed_by": input.map(|input| input.signed_by),
                "match": counted.matched,
                "prompt_tokens": benchmark.prompt_tokens,
                "generated_tokens": benchmark.generated_tokens,
                "failure": counted.row.result.as_ref().err(),
                "cautions": Vec::from_iter(counted.cautions.iter().map(|caution| &caution.text)),
            });
            sources.insert(name.into(), source);
        }
        fields.insert("sources".into(), sources.into());
        fields
    }
}
