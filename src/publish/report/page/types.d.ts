// What `data.rs` and `flips.rs` put in the page. A number named after a list is an index into it.

export interface Stored {
  scores: Score[];
  protocols: Record<string, Protocol | undefined>;
  devices: string[];
  workloads: Workload[];
  setups: Setup[];
  claims: Claim[];
  timings: StoredTiming[];
  rows: StoredRow[];
  sources: string[];
  comparison: Comparison | null;
  release: { tables: ReleaseTable[]; goal: string; limits: Limit[]; notes: string[] };
  /** The command and the inputs' hashes, which `burette verify` reads. */
  footer: string;
}

export interface ReleaseTable {
  model: string;
  title: string;
  columns: { title: string; subtitle: string; align: "left" | "right"; cells: string[] }[];
  choices: Choice[];
}

/** A flag's name and its value. */
export type Limit = [string, number];

/** The files of one model on one device, or on none. */
export interface Choice {
  device: string | null;
  device_label: string | null;
  candidates: Candidate[];
}

export interface Candidate {
  file: string;
  name: string;
  size_bytes: number;
  is_baseline: boolean;
  decision: "pass" | "undecided" | "fail";
  advice: string | null;
  is_untimed: boolean;
  has_failed: boolean;
  /** By limit: the lower end, the mean and the upper end. */
  figures: Record<string, number[] | undefined>;
}

/** A line of `quality.jsonl`. */
export interface Score {
  artifact_sha256: string;
  artifact: string;
  model: string;
  quant: string;
  bits_per_weight: number;
  size_bytes: number;
  dataset: string;
  dataset_sha256: string;
  grader: string;
  grader_version: number;
  thinking: string;
  kv_cache: string;
  protocol_sha256: string;
  manifest_sha256: string;
  metric: string;
  score: number;
  ci_low: number;
  ci_high: number;
  items: number;
  attempts: number;
  truncated: number;
  no_answer: number;
  mean_tokens: number | null;
  measured_on: string;
  engine: string;
  backend: string;
  partial: boolean;
  imported: boolean;
  replayable: boolean;
  metrics?: Record<string, number | undefined>;
}

export interface Protocol {
  repeats: number;
  generation: Record<string, unknown>;
}

export interface Workload {
  label: string;
  depth: number;
  prompt: number;
  decode: number | null;
}

/** All of a deployment but its artifact. */
export interface Setup {
  device: number;
  os: string;
  ram_gib: number | null;
  runtime: string;
  flags: string;
  power_saving: boolean;
}

/** What a device row says of its artifact. */
export interface Claim {
  label: string;
  revision: string | null;
  sha256: string | null;
}

/** A mean and its standard deviation. */
export type Figure = [number, number | null];

interface Figures {
  run: number;
  sources: number[];
  date?: string;
  failure?: string;
  prefill?: Figure;
  decode?: Figure;
  latency?: Figure;
  memory?: Figure;
  gpu_memory?: Figure;
}

export interface StoredTiming extends Figures {
  setup: number;
  workload: number;
  claim: number;
}

export interface Timing extends Figures {
  setup: Setup;
  workload: Workload;
  claim: Claim;
}

interface Pairing {
  match: string;
  note?: string;
  front: boolean;
  /** Whether it may stand on a front. */
  competes: boolean;
  flags: string[];
}

export interface StoredRow extends Pairing {
  timing?: number;
  score?: number;
}

export interface Row extends Pairing {
  timing?: Timing;
  score?: Score;
}

export type Timed = Row & { timing: Timing };
export type Scored = Row & { score: Score };

export interface Comparison {
  baseline: string;
  baseline_sha256: string;
  rows: Change[];
  warnings: string[];
  flips: Flips[];
  /** `burette compare`'s order of the artifacts, a line for each dataset and metric. */
  answer: string[];
}

/** A row of `burette compare`. */
export interface Change {
  artifact_sha256: string;
  artifact: string;
  quant: string;
  bits_per_weight: number;
  baseline: string;
  baseline_sha256: string;
  metric: string;
  lower_is_better: boolean;
  broken: string | null;
  pooled: boolean;
  protocol_sha256: string | null;
  partial: boolean;
  items: number;
  baseline_score: number;
  score: number;
  difference: number;
  difference_low: number;
  difference_high: number;
  retention: number | null;
  retention_low: number;
  retention_high: number | null;
  lost: number;
  gained: number;
  independent_flips: number | null;
  baseline_flips: number | null;
  p_holm: number;
  baseline_mean_tokens: number | null;
  mean_tokens: number | null;
  baseline_truncated: number;
  truncated: number;
  smallest_visible_loss: number;
  categories: { category: string; items: number; difference: number }[];
}

export interface Flips {
  artifact_sha256: string;
  protocol_sha256: string;
  shown: Flip[];
}

export interface Flip {
  item: string;
  attempt: number;
  category: string | null;
  lost: boolean;
  /** Null where the dataset's text is withheld. */
  text: { prompt: string; gold: string | null; baseline: Answer; other: Answer } | null;
}

export interface Answer {
  response: string;
  extracted: string | null;
  why: string;
  stop: string;
}

/** What the controls have chosen. An empty model means all. */
export interface View {
  device: number;
  workload: Workload | undefined;
  protocol: string;
  model: string;
}

export interface Point {
  x: number;
  y: number;
  xRange?: [number, number];
  yRange?: [number, number];
  /** Chooses the shape and the colour. */
  series: number;
  /** Points with equal lines are joined, in their order. */
  line: string;
  label: string;
  filled: boolean;
  unverified: boolean;
  /** Whether it may stand on the front. */
  competes?: boolean;
  describe: () => string[];
  open: () => void;
}

export interface Axis {
  title: string;
  format: (value: number) => string;
  /** Ticks stand at the values themselves, on a scale of doublings. */
  doubling?: boolean;
  fromZero?: boolean;
  /** The lowest value stands at the top, where it is the best. */
  isReversed?: boolean;
  most?: number;
}

export interface Chart {
  title: string;
  hint: string;
  x: Axis;
  y: Axis;
  points: Point[];
  /** Draws the front, towards larger (1) or smaller (-1) x. */
  better?: 1 | -1;
  reference?: number;
}

export interface Scale {
  at: (value: number) => number;
  ticks: number[];
}

export interface Spot {
  x: number;
  y: number;
}

export interface Box {
  left: number;
  top: number;
  right: number;
  bottom: number;
}

export type Child = Node | string | false | null | undefined;

export interface Column<T> {
  title: string;
  unit?: string;
  kind?: "number" | "text" | "drawing";
  /** What it sorts by. A column without it does not sort. */
  value?: (row: T) => number | string | null | undefined;
  /** Whether the first click puts the largest first. */
  descending?: boolean;
  cell: (row: T) => Child | Child[];
}

export type Fact = [string, Child];
