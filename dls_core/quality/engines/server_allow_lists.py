"""What a user's SQL may call and set on PostgreSQL and Spark. Each function computes from its arguments."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Words of SQL itself that a bracket can follow.
SYNTAX = _words(
    """all and any array as between by case cube distinct else except exists filter for from group grouping
    having ilike in intersect join lateral like limit materialized not offset on or over rollup row select
    sets some then to union using values when where zone
    char character decimal interval numeric time timestamp timestamptz varchar varying"""
)
_COMMON = _words(
    """avg bit_and bit_or bool_and bool_or corr count covar_pop covar_samp every max min mode percentile_cont
    percentile_disc regr_intercept regr_r2 regr_slope stddev stddev_pop stddev_samp sum var_pop var_samp
    variance array_agg string_agg any_value
    cume_dist dense_rank first_value lag last_value lead nth_value ntile percent_rank rank row_number
    cast coalesce greatest least nullif
    abs acos asin atan atan2 cbrt ceil ceiling cos degrees exp floor ln log log10 mod pi pow power radians
    round sign sin sqrt tan trunc width_bucket
    ascii bit_length btrim char_length character_length chr concat concat_ws initcap left length lower lpad
    ltrim md5 octet_length overlay position regexp_count regexp_instr regexp_like regexp_replace regexp_substr
    repeat replace reverse right rpad rtrim split_part substr substring translate trim upper
    current_date current_timestamp date date_part date_trunc extract make_date make_interval make_timestamp
    now to_char to_date to_number to_timestamp
    array_position cardinality json_array_length"""
)
FUNCTIONS = {
    "postgres": _COMMON
    | _words(
        """age array_length array_to_string bernoulli date_bin div format generate_series isfinite
        json_array_elements json_array_elements_text json_each json_each_text json_extract_path_text
        json_typeof jsonb_array_elements jsonb_array_elements_text jsonb_array_length jsonb_each
        jsonb_each_text jsonb_extract_path_text jsonb_path_exists jsonb_typeof make_timestamptz num_nonnulls
        num_nulls overlaps random regexp_match regexp_matches regexp_split_to_array repeatable scale
        starts_with string_to_array strpos system timezone to_json to_jsonb unnest"""
    ),
    "spark": _COMMON
    | _words(
        """add_months approx_count_distinct approx_percentile array_contains array_distinct array_join
        array_max array_min array_size bigint boolean collect_list collect_set contains count_if date_add
        date_diff date_format date_sub dateadd datediff day dayofmonth dayofweek dayofyear double element_at
        endswith explode explode_outer first float from_json from_unixtime from_utc_timestamp get_json_object
        hash hour if ifnull instr int isnan isnotnull isnull kurtosis last last_day len levenshtein locate
        map_keys map_values max_by median min_by minute month months_between named_struct nanvl nvl nvl2
        percentile percentile_approx pmod posexplode quarter rand range regexp regexp_extract rlike second
        sequence sha2 size skewness split startswith string struct substring_index tablesample timestampadd
        timestampdiff to_json to_utc_timestamp try_add try_avg try_cast try_divide try_element_at try_multiply
        try_subtract try_sum try_to_number try_to_timestamp unix_timestamp weekday weekofyear xxhash64 year"""
    ),
}
FLAGS = {
    "postgres": _words(
        """enable_hashagg enable_hashjoin enable_indexscan enable_mergejoin enable_nestloop enable_seqscan jit
        max_parallel_workers_per_gather timezone"""
    ),
    "spark": _words(
        """spark.sql.adaptive.enabled spark.sql.adaptive.skewJoin.enabled spark.sql.ansi.enabled
        spark.sql.autoBroadcastJoinThreshold spark.sql.caseSensitive spark.sql.files.maxPartitionBytes
        spark.sql.legacy.timeParserPolicy spark.sql.session.timeZone spark.sql.shuffle.partitions"""
    ),
}
