"""The prompt for a model that can write one query and no more.

Reading a prompt is most of such a model's time, so all that does not depend on the question comes first,
where the server can cache it.
"""

import re
from collections.abc import Sequence

from mas.agents.base import Policy, Turn
from mas.agents.prompting.sections import Section, identifier, literal, one_line, take
from mas.agents.prompting.structured_reply import complete
from mas.agents.small_model.grammar import grammar
from mas.memory.corrections.wording import bears_on
from mas.messages.findings import Brief, TableCard
from mas.messages.payloads import Assignment
from mas.tools.model import Chat
from mas.words import STOPWORDS, clip, terms

SYSTEM = "Write one SQL query that answers the question. Select only what is asked for."
_FARM = """CREATE TABLE farm (farm_id INT, farm_name TEXT, county TEXT, acres INT);
CREATE TABLE horse (horse_id INT, horse_name TEXT, breed TEXT, weight REAL, farm_id INT);

"""
_LESSONS = (
    (
        _FARM + "Question: How many horses are there in each county?",
        "SELECT farm.county, COUNT(horse.horse_id) FROM farm JOIN horse ON farm.farm_id = "
        "horse.farm_id GROUP BY farm.county;",
    ),
    (
        "Hint: horse.breed = 'Shire'\nQuestion: Which shire horses weigh more than 900?",
        "SELECT horse_name FROM horse WHERE breed = 'Shire' AND weight > 900;",
    ),
    (
        "Question: What is the ratio of farms over 50 acres to farms under 20 acres?",
        "SELECT COUNT(*) FILTER (WHERE acres > 50) / COUNT(*) FILTER (WHERE acres < 20) FROM farm;",
    ),
    (
        "Question: Which farm has the highest total weight of horses?",
        "SELECT farm.farm_name FROM farm JOIN horse ON farm.farm_id = horse.farm_id GROUP BY farm.farm_name "
        "ORDER BY SUM(horse.weight) DESC LIMIT 1;",
    ),
    (
        "Question: Which farms have no horses?",
        "SELECT farm_name FROM farm WHERE farm_id NOT IN (SELECT farm_id FROM horse);",
    ),
    (
        "Hint: farm.county = 'Kent'\nQuestion: What is the average size of the farms in Kent?",
        "SELECT AVG(acres) FROM farm WHERE county = 'Kent';",
    ),
    (
        "Question: What is the total number of horses of each breed? Order by the number.",
        "SELECT breed, COUNT(*) FROM horse GROUP BY breed ORDER BY COUNT(*);",
    ),
)
TRIES = 3, 1
"""In an attempt, and after it is sent back. More would take minutes on a CPU."""
_TYPES = {"VARCHAR": "TEXT", "BIGINT": "INT", "DOUBLE": "REAL"}
_COUNTING = "one two three four five six seven eight nine ten".split()  # noqa: SIM905
_SCALES = {"hundred": 100, "thousand": 1000, "million": 10**6, "billion": 10**9}


async def write_sql(turn: Turn, policy: Policy, assignment: Assignment, tries: int) -> str:
    brief = assignment.brief
    tables = sorted(_fewest(brief, spare=tries + assignment.attempt - 1), key=lambda table: table.name)
    names = {table.name for table in tables}
    joins = [join for join in brief.grounds.joins if {join.table, join.to_table} <= names]
    hints = _hints(brief, names)
    evidence = "\n".join([brief.question, *hints])
    texts = [*(match.value for match in brief.grounds.values), *_phrases(brief.question, evidence)]
    said = await complete(
        turn,
        policy,
        SYSTEM,
        [
            Section("", "\n".join(map(_create_table, tables)), 1),
            Section("", "".join(f"Hint: {hint}\n" for hint in hints) + f"Question: {brief.question}"),
        ],
        examples=[
            c for q, a in _LESSONS for c in (Chat(role="user", content=q), Chat(role="assistant", content=a))
        ],
        temperature=0.7 if tries or assignment.attempt > 1 else 0,
        seed=100 * assignment.attempt + tries,
        max_tokens=policy.settings.max_tokens or 200,
        grammar=grammar(tables, joins, texts, _numbers(evidence)),
        reply_name=policy.role,
    )
    fenced = re.search(r"```(?:sql)?(.*?)(?:```|$)", said.text, re.DOTALL)
    return _qualified((fenced[1] if fenced else said.text).strip(), tables)


def _fewest(brief: Brief, spare: int) -> list[TableCard]:
    """A small model joins every table that it is shown. Each of these has a word that the others lack."""
    grounds = brief.grounds
    wanted = {*terms(brief.question), *(term for hint in _hints(brief, set()) for term in terms(hint))}
    chosen: list[str] = []
    for table in grounds.tables[:5]:
        names = " ".join([table.name, *(column.name for column in table.columns)])
        words = {
            *terms(names),
            *(t for v in grounds.values if v.table == table.name for t in terms(v.phrase)),
        }
        joined = {term for term in wanted if len(term) > 3 and term in names.lower()}
        if not chosen or wanted & words or joined or set(terms(table.name)) <= set(terms(brief.question)):
            chosen.append(table.name)
        wanted -= words | joined
    for table in grounds.tables:  # one that links two of them
        links = {
            j.table if j.to_table == table.name else j.to_table
            for j in grounds.joins
            if table.name in (j.table, j.to_table)
        }
        ends = links & set(chosen)
        if len(ends) > 1 and not any({j.table, j.to_table} <= ends for j in grounds.joins):
            chosen.append(table.name)
    chosen += [table.name for table in grounds.tables if table.name not in chosen][:spare]
    return [table for table in grounds.tables if table.name in chosen]


def _qualified(sql: str, tables: Sequence[TableCard]) -> str:
    """A bare column that several joined tables have is taken from the first, as a small model means it."""
    if sql.count("SELECT") > 1:
        return sql
    named = {
        identifier(table.name): {identifier(column.name) for column in table.columns} for table in tables
    }
    joined = [name for name in re.findall(r"(?:FROM|JOIN) (\w+)", sql) if name in named]

    def qualify(word: re.Match[str]) -> str:
        owners = [table for table in joined if word[0] in named[table]]
        return f"{owners[0]}.{word[0]}" if len(owners) > 1 else word[0]

    return re.sub(r"'[^']*'|\"[^\"]*\"|(?:FROM|JOIN|AS) \w+|[\w.]+\(?", qualify, sql)


def _create_table(table: TableCard) -> str:
    columns = ", ".join(f"{identifier(c.name)} {_TYPES.get(c.type, c.type)}" for c in table.columns)
    return f"CREATE TABLE {identifier(table.name)} ({columns});"


def _hints(brief: Brief, tables: set[str]) -> list[str]:
    """Few, because a small model applies whatever it is shown."""
    asked = set(terms(brief.question))
    taught = [
        c for c in reversed(brief.corrections) if c.kind == "rule" and bears_on(c, brief.question, tables)
    ]
    rules = [clip(one_line(rule.text), 300) for rule in taught]
    for finding in brief.findings:
        text = re.sub(r"^\(.*?\) |[*`]", "", finding.text)
        label, colon, _ = text.partition(":")
        named = set(terms(label))
        defined = colon and len(named) < 6
        if (
            finding.kind in ("rule", "passage")
            and named
            and (named <= asked if defined else len(named & asked) > 2)
        ):
            rules.append(clip(one_line(text), 300))
    values: dict[str, str] = {}
    order = [table.name for table in brief.grounds.tables]
    matches = [match for match in brief.grounds.values if match.table in tables]
    for match in sorted(matches, key=lambda match: (not match.exact, order.index(match.table))):
        values.setdefault(
            match.phrase, f"{identifier(match.table)}.{identifier(match.column)} = {literal(match.value)}"
        )
    return [*take(rules[:2], 200), *list(values.values())[:4]]


def _phrases(question: str, evidence: str) -> list[str]:
    """What a string in the query might be, beside a matched value: a quotation or a word of the question."""
    quoted = re.findall(r"""(?<!\w)['"‘“]([^'"’”\n]{1,60})['"’”]""", evidence)
    names = re.findall(r"[A-Z][\w-]*(?: [A-Z][\w-]*)*", question)
    return [text for text in (*quoted, *names) if text.lower() not in STOPWORDS]


def _numbers(evidence: str) -> list[str]:
    found = [number.replace(",", "") for number in re.findall(r"\d+(?:,\d{3})*(?:\.\d+)?", evidence)]
    words = re.findall(r"[a-z]+", evidence.lower())
    found += [str(_COUNTING.index(word) + 1) for word in words if word in _COUNTING]
    for scale in (_SCALES[word] for word in words if word in _SCALES):
        found += [f"{float(number) * scale:.0f}" for number in ("1", *found[:20])]
    return found
