# What the page says of each provenance label, analysis status and table.
labels:
  scripted:
    brief: The models are scripts, so this says nothing about any real agent.
    shows: The workflow ran from plan to verdict.
    lacks: Anything about a real agent. A script set the scores, and its dollars are made up.
  imported:
    brief: These runs were made elsewhere. Assay analysed them, and did not see them happen.
    shows: The tables follow from the imported files, whose digests are in the plan.
    lacks: How the runs were made, graded or priced, or that none was left out.
  with imports:
    brief: Some runs were made elsewhere.
    shows: The imported files' digests are in the plan.
    lacks: How the imported runs were made, graded or priced.
  halted:
    brief: The study ended early, and only its finished blocks count.
    shows: Every block that counts is complete, so pairs are whole.
    lacks: That the planned number of runs was reached.
  not concurrent:
    brief: Not all cells ran at the same time.
    shows: Cells are paired by task.
    lacks: That a difference is the cells' own. A model or a service may have drifted in between.
  with voids:
    brief: Some finished runs were struck out, and bought again.
    shows: Each struck run is still in the record and the costs, with the reason.
    lacks: That the reason was the true one.
  with restarted syntheses:
    brief: A synthesis was cut short, by a failure or an interruption, and made again.
    shows: Every attempt, with its transcript. The completion table counts them.
    lacks: That nobody had read the transcript before stopping it.
  mixed configurations:
    brief: Some of a cell's runs were made under other settings than the plan's.
    shows: Each run carries the hash of its settings.
    lacks: That the cell's rate is that of any one configuration.
  subscription:
    brief: Some cells ran on a subscription login, so their usage is the harness's own word.
    shows: What those tokens would cost at the plan's prices.
    lacks: An independent count of them, or any check of the model that answered.
  canary emitted:
    brief: A model finished a canary, so it may have been trained on some tasks.
    shows: Which model and which tasks, in the eligibility table.
    lacks: How much that changed any score.
earned:
  self-attested:
    brief: Only its author vouches for the record.
    shows: The record is consistent. In it, the plan precedes the runs, and the seal the scores.
    lacks: Preregistration. The author holds the signing key, and could have rewritten it all.
  time-stamped:
    brief: An outside authority dated the record.
    shows: A time-stamping authority saw this history by the time that it states.
    lacks: That no rival history exists.
  witnessed:
    brief: A witness that the plan calls independent holds the record's checkpoints.
    shows: This history extends every checkpoint that the witness holds.
    lacks: That the witness is independent, or that no other study was run and dropped.
own_label:
  brief: ""
  shows: The study's author, or an import, gave it this label.
  lacks: Assay does not check it.
analyses:
  planned: The analysis was in the plan before any score existed.
  post hoc: The analysis was chosen when scores already existed.
  planned, with post hoc additions: Some of it was added after the scores, and is marked so.
tables:
  outcomes: how each cell's runs ended
  missing: planned runs that have no score
  ceilings: runs that a limit stopped, and how many still passed
  timing: median time and tool calls
  amendments: changes to the plan, and what was known by then
  execution: the plan against what was done
  corrections: figures before and after each change
  voids: runs and verdicts that were set aside
  checks: calls made before the runs, to see which model answers
  served_models: the names that answered each cell's calls
  eligibility: each task's date against the models' cutoffs, and its canary
  evidence: F1 of each run's evidence and of its synthesis
  completion: how each worker's packets, and their syntheses, ended
  packets: each packet's outcome, and where its time went
  zeros: scores of zero, by cause
  instability: how far repeated syntheses of the same evidence differ
  rates: each cell's rate, under the declared convention
  conventions: rates under all three verdict conventions
  panels: rates by task label
  pass_at_k: the chance that any, or all, of k runs pass
  contrasts: every declared difference, with its test
  attenuation: how far synthesis moves each gap
  interactions: whether a difference depends on a task label
  models: regression terms
  families: every test, beside the others of its family
  mcnemar: runs that only one of two cells passed
  paired_pass_at_k: pass@k on the tasks that two cells share
  variance: variation between runs, and between tasks
  power: what a next study could detect
  screening: agreement in the screening phase
  reweighted: differences weighted back to the whole suite
  costs: dollars and tokens of each cell
  costs_by_phase: the same for each phase, and for checks
  costs_by_model: each cell's dollars by the model that was called
  cost_components: dollars and tokens by kind, and the share read from cache
  repriced_costs: the same runs under other price tables
  reconciliation: what each harness and provider reported, against the gateway's count
  billing: the providers' bills, against the recorded calls
  tool_outputs: how long tools' outputs were, and how many were cut
  cost_ratios: one cell's cost per solve over another's
  residuals: cost ratios, were unexplained dollars shared out
