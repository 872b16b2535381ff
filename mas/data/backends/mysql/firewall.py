"""Which functions a query may call. The server has no list of its own, and a plugin may add any."""

from collections.abc import Iterable, Sequence, Set

from mas.data.backends.mysql.dialect import MYSQL
from mas.data.backends.server.firewall import ListFirewall, Word, refused
from mas.data.backends.server.structure import Relation

_FUNCTIONS = """
    avg bit_and bit_or bit_xor count group_concat max min median percentile_cont percentile_disc std stddev
    stddev_pop stddev_samp sum var_pop var_samp variance any_value grouping cume_dist dense_rank first_value
    lag last_value lead nth_value ntile percent_rank rank row_number
    cast convert coalesce greatest least if ifnull isnull nullif nvl nvl2 interval
    abs acos asin atan atan2 bit_count ceil ceiling conv cos cot crc32 degrees exp floor ln log log10 log2 mod
    pi pow power radians rand round sign sin sqrt tan truncate
    ascii bin bit_length char char_length character_length chr concat concat_ws elt field find_in_set format
    from_base64 hex insert instr lcase left length locate lower lpad ltrim md5 mid natural_sort_key oct
    octet_length ord position quote regexp_instr regexp_like regexp_replace regexp_substr repeat replace
    reverse right rpad rtrim sha sha1 sha2 soundex space strcmp substr substring substring_index to_base64
    to_char trim ucase unhex upper bin_to_uuid uuid_to_bin inet_aton inet_ntoa inet6_aton inet6_ntoa
    add_months adddate addtime convert_tz curdate current_date current_time current_timestamp curtime date
    date_add date_format date_sub datediff day dayname dayofmonth dayofweek dayofyear extract from_days
    from_unixtime hour last_day makedate maketime microsecond minute month monthname now period_add
    period_diff quarter sec_to_time second str_to_date subdate subtime sysdate time time_format time_to_sec
    timediff timestamp timestampadd timestampdiff to_days to_seconds unix_timestamp utc_date utc_time
    utc_timestamp week weekday weekofyear year yearweek
    json_array json_arrayagg json_contains json_contains_path json_depth json_exists json_extract json_keys
    json_length json_object json_objectagg json_overlaps json_query json_quote json_search json_table
    json_type json_unquote json_valid json_value point
    st_area st_asgeojson st_astext st_buffer st_centroid st_contains st_distance st_distance_sphere
    st_geomfromtext st_intersects st_latitude st_length st_longitude st_srid st_within st_x st_y"""
_ALLOWED = frozenset(_FUNCTIONS.split())
_SYNTAX = MYSQL.keywords | {"against", "any", "columns", "datetime", "nchar", "over", "rollup", "some"}
"""These may stand before a bracket."""


class Firewall(ListFirewall):
    server_words = frozenset(("current_user", "current_role", "database", "schema", "procedure"))

    def __init__(
        self, relations: Sequence[Relation], *, existing: Set[str], listed: Iterable[str], stored: Set[str]
    ) -> None:
        """`stored` are the database's own functions, which a name that is built in elsewhere may reach."""
        super().__init__(MYSQL, relations, existing=existing, listed=listed)
        self._stored = {name.lower() for name in stored}

    def _check_call(self, word: Word, name: str) -> None:
        if name in self._stored or not (name in _ALLOWED or (word.word.kind == "word" and name in _SYNTAX)):
            raise refused(name)
