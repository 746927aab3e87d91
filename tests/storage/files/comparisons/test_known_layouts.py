"""Exports of well-known tools, with the fields that their documentation or source gives."""

import pytest
from sample_files import format_order, read_orders, read_text


def build_annotation(side, annotator, was_cancelled=False):
    result = [
        {"from_name": "why", "type": "textarea", "value": {"text": ["sharper"]}},
        {"from_name": "pw", "to_name": "text1", "type": "pairwise", "value": {"selected": side}},
    ]
    return {"id": 1, "completed_by": annotator, "result": result, "was_cancelled": was_cancelled}


def build_task(first, second, *annotations):
    return {
        "id": 1,
        "annotations": annotations,
        "drafts": [],
        "predictions": [{"score": 0.9, "result": [{"value": {"selected": "right"}}]}],
        "data": {"text1": first, "text2": second},
        "total_annotations": len(annotations),
    }


MT_BENCH = {"question_id": 1, "model_1": "P", "model_2": "Q", "judge": ["gpt-4", "pair-v2"]}
MT_BENCH |= {"g1_judgment": "So [[A]]", "g2_judgment": "So [[B]]", "turn": 1}
ARENA_HARD = {"uid": "u1", "category": "coding", "judge": "gpt-4.1", "model": "P", "baseline": "Q"}
ALPACA_EVAL = {"instruction": "Hi", "output_1": "x", "generator_1": "Q", "output_2": "y"}
ALPACA_EVAL |= {"generator_2": "P", "annotator": "gpt4", "dataset": "koala"}
CONVERSATION = [{"role": "user", "content": "Hi"}]


def build_games(*scores):
    return [score and {"score": score, "judgment": {"answer": f"[[{score}]]"}} for score in scores]


LAYOUTS = {
    "chatbot-arena": (
        [
            {"model_a": "P", "model_b": "Q", "winner": winner, "conversation_a": CONVERSATION}
            for winner in ("model_a", "tie (bothbad)")
        ],
        ["P>Q", "P=Q"],
    ),
    "arena-hard": (
        [
            {**ARENA_HARD, "games": build_games("B>>A", "A>B")},
            {**ARENA_HARD, "games": build_games(None, "A=B")},
            {**ARENA_HARD, "games": build_games("A>B")},
        ],
        ["P>Q", "P>Q", "P=Q", "Q>P"],
    ),
    "alpaca-eval": ([{**ALPACA_EVAL, "preference": n} for n in (2.0, 1.5)], ["P>Q", "Q=P"]),
    "mt-bench": (
        [
            {**MT_BENCH, "g1_winner": "model_1", "g2_winner": "model_1"},
            {**MT_BENCH, "g1_winner": "error", "g2_winner": "model_2"},
        ],
        ["P>Q", "P>Q", "Q>P"],
    ),
    "label-studio": (
        [
            build_task("P", "Q", build_annotation("left", 1), build_annotation("right", 2)),
            build_task("Q", "R", build_annotation("left", 1), build_annotation("right", 2, True)),
        ],
        ["P>Q", "Q>P", "Q>R"],
    ),
    "label-studio-csv": (
        'annotation_id,annotator,id,pw,text1,text2\n7,1,1,"[{""selected"": ""right""}]",P,Q',
        ["Q>P"],
    ),
    "mturk": (
        "HITId,WorkerId,AssignmentStatus,Input.image_a,Input.image_b,Input.answer,Answer.q1,"
        "Approve\nH1,W1,Approved,P,Q,B,A\nH1,W2,Rejected,P,Q,B,B\nH2,W1,Submitted,Q,R,B,A",
        ["P>Q", "Q>R"],
    ),
    "mturk-radio-buttons": (
        "Input.img_left,Input.img_right,Answer.left.on,Answer.right.on,Answer.tie.on\n"
        "P,Q,false,true,false\nP,Q,false,false,true",
        ["Q>P", "P=Q"],
    ),
    "toloka": (
        "INPUT:image_left\tINPUT:image_right\tOUTPUT:result\tGOLDEN:result\tHINT:text\t"
        "ASSIGNMENT:worker_id\tASSIGNMENT:status\nP\tQ\tLEFT\tRIGHT\t\tw1\tAPPROVED\n\t\t\t\t\t\t\n"
        "P\tQ\tRIGHT\t\t\tw2\tREJECTED\n",
        ["P>Q"],
    ),
    "all-our-ideas": (
        "Vote ID,Winner ID,Winner Text,Loser ID,Loser Text,Prompt ID,Left Choice ID,"
        "Right Choice ID,Valid\n1,7,P,8,Q,1,8,7,TRUE\n2,8,Q,7,P,1,8,7,FALSE",
        ["P>Q"],
    ),
    "no-more-marking": ("judge,candidate_chosen,candidate_not_chosen\nann,P,Q", ["P>Q"]),
    "football-data": ("Div,HomeTeam,AwayTeam,FTHG,FTAG,FTR,HTR\nE0,P,Q,1,2,A,H", ["Q>P"]),
    "football-data-extra": ("Country,Home,Away,HG,AG,Res,PH,PD,PA\nX,P,Q,1,2,A,2,3,4", ["Q>P"]),
    "game-log": ("team_id,opp_id,game_result\nP,Q,W\nR,P,L", ["P>Q", "P>R"]),
    "wmt": ("system1Id,system1rank,system2Id,system2rank\nP,3,Q,1\nP,-1,Q,2", ["Q>P"]),
}


@pytest.mark.parametrize(("content", "expected"), LAYOUTS.values(), ids=LAYOUTS)
def test_read_log_reads_known_layout_without_options(content, expected):
    assert read_orders(content) == expected


@pytest.mark.parametrize(
    ("name", "judges"),
    [("label-studio", ["1", "2", "1"]), ("mturk", ["W1", "W1"]), ("toloka", ["w1"])],
)
def test_read_log_finds_judge_of_known_layout(name, judges):
    assert [row.judge for row in read_text(LAYOUTS[name][0])] == judges


def test_read_log_keeps_shown_sides_of_arena_hard_games():
    log = read_text(LAYOUTS["arena-hard"][0])
    assert [(row.left, format_order(row)) for row in log][:2] == [("Q", "P>Q"), ("P", "P>Q")]
