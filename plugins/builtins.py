"""The built-ins, found through the `duelrank` entry point like any other plugin."""

from duelrank.plugins.hookspecs import hookimpl

_LOADERS = "duelrank.plugins.loaders"
_STRATEGIES = "duelrank.algorithms.strategies"
_MODELS = "duelrank.algorithms.models"
_SUFFIXES = ".csv .tsv .txt .json .jsonl .ndjson .parquet .xlsx .gz .soc .soi .toc .toi"


@hookimpl
def duelrank_oracles() -> dict[str, str]:
    return {
        "command": "duelrank.oracles.command:CommandOracle",
        "function": f"{_LOADERS}:load_module_oracle",
        "human": "duelrank.oracles.human:HumanOracle",
        "llm": "duelrank.oracles.llm.oracle:LlmOracle",
        "python": f"{_LOADERS}:load_file_oracle",
        "replay": f"{_LOADERS}:load_replay_oracle",
        "simulated": f"{_LOADERS}:create_simulated_oracle",
    }


@hookimpl
def duelrank_strategies() -> dict[str, str]:
    return {
        "adaptive": f"{_STRATEGIES}.selection:AdaptiveQuestions",
        "all-pairs": f"{_STRATEGIES}.tournaments:AllPairs",
        "auto": f"{_STRATEGIES}.selection:Auto",
        "random": f"{_STRATEGIES}.tournaments:RandomPairs",
        "rerank": f"{_STRATEGIES}.selection:Rerank",
        "sieve": f"{_STRATEGIES}.sieve:Sieve",
        "insertion": f"{_STRATEGIES}.eriksson:Insertion",
        "adaptive-reduce": f"{_STRATEGIES}.eriksson:AdaptiveReduce",
        "robust-adaptive": f"{_STRATEGIES}.eriksson:RobustAdaptive",
        "quicksort": f"{_STRATEGIES}.sorting:Quicksort",
        "heap": f"{_STRATEGIES}.sorting:Heap",
        "sliding-window": f"{_STRATEGIES}.rerankers:SlidingWindow",
        "setwise-heap": f"{_STRATEGIES}.rerankers:SetwiseHeap",
        "swiss": f"{_STRATEGIES}.tournaments:Swiss",
        "halving": f"{_STRATEGIES}.tournaments:Halving",
    }


@hookimpl
def duelrank_models() -> dict[str, str]:
    return {
        "auto": f"{_MODELS}.selection:Auto",
        "bradley-terry": f"{_MODELS}.bradley_terry:BradleyTerry",
        "blend": f"{_MODELS}.blend:Blend",
        "borda": f"{_MODELS}.borda:Borda",
        "gibbs": f"{_MODELS}.gibbs:Gibbs",
        "judges": f"{_MODELS}.judges:Judges",
        "kemeny": f"{_MODELS}.kemeny:Kemeny",
        "mean-field": f"{_MODELS}.mean_field:MeanField",
        "pathrank": f"{_MODELS}.pathrank:PathRank",
        "plackett-luce": f"{_MODELS}.plackett_luce:PlackettLuce",
        "robust": f"{_MODELS}.robust:Robust",
    }


@hookimpl
def duelrank_readers() -> dict[str, str]:
    """Register the one built-in reader for each suffix, so that no plugin can override it."""
    return dict.fromkeys(_SUFFIXES.split(), "duelrank.storage.files.comparisons.reader:read_log")
