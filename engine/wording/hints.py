"""The parts of faults."""

from enum import unique

from cuelight.engine.wording.phrases import Wording


@unique
class Hint(Wording):
    """A sentence that follows a fault, and says how to mend it."""

    did_you_mean = "Did you mean {name:quoted}?"
    known_names = "Known: {names}."
    number_is_ambiguous = "It is ambiguous. Write {whole} or {decimal}."
    leave_out_unit = "Leave out the unit."
    write_expr = "To have it worked out, write {{expr: …}}."
    key_of_scene = "It is a key of the scene."
    key_of_condition = "It belongs to a trigger that is a condition, such as {{…, is: true}}."
    key_stands_alone = "It is a test by itself, of one device. Join it to others with `all`."
    put_in_quotes = "Put it in quotes."
    write_instead = "Write {operator}."
    name_a_city = "Name one by its city, such as Europe/Istanbul."
    give_country_alone = "Give {country} alone."
    takes_no_parameters = "This request takes none."

    json_may_be_larger = "As JSON, a site may have {limit} MiB."
    json_comments = "JSON has no comments. YAML has."
    json_trailing_comma = "No comma may come before a closing bracket."
    json_quotes = 'JSON takes only the straight double quote ".'
    json_no_break_space = "This is a no-break space, which JSON does not take for a space."

    yaml_tabs = "Indent with spaces, not tabs."
    yaml_blank_line = "Remove the spaces from the empty line above."
    yaml_colon = (
        'Put the text in quotes if it holds ": ", as in log: "Alarm: hot". '
        "If not, check the indent."
    )
    yaml_open_quotes = "Close the quotes, or use single ones around a backslash."
    yaml_open_bracket = (
        "Close each bracket. Put the text in quotes if it holds one of , : # [ ] {{ }}."
    )
    yaml_indent = (
        "Check the indent. "
        'Put the text in quotes if it starts with one of * & ! % @ > | - ` " {{ [.'
    )
    yaml_straight_quotes = 'YAML takes only straight quotes, such as ", for quotes.'


@unique
class Words(Wording):
    """Some words inside a fault."""

    a_number = "a number"
    a_boolean = "a boolean"
    a_text = "text"
    a_list = "a list"
    a_mapping = "a mapping"
    a_phone_number = "a phone number"
    an_email_address = "an email address"
    a_plain_name = "a name without spaces, commas, slashes or %"
    the_weather = "the weather"
    the_suns_azimuth = "the sun's azimuth"
    the_suns_elevation = "the sun's elevation"

    the_expression = "the expression"
    a_condition = "a condition"
    variable_as_before = "`vars.{name}`, as it was set before,"
    after_in = "what `each` goes through"
    before_key = "what comes before `.{key}`"
    after_operator = "what follows `{operator}`"
    after_minus = "what follows a minus"
    sides_of_logic = "each side of `{operator}`"
    sides_of_comparison = "each side of < or >"
    sides_of_arithmetic = "each side of - * / or %"
    before_question_mark = "what comes before `?`"
    fallback = "what follows `??`, like what comes before it,"
    second_choice = "the choice after `:`, like the one before it,"
    sought_in_text = "what is looked for in a text"
    only_argument = "the only argument of `{function}`"
    nth_argument = "argument {number} of `{function}`"
    each_value = "each value for `{function}`"
    each_argument = "each argument of `{function}`"
    bad_arithmetic = "it divides by zero or overflows"
    bad_types = "its values are not of the right types"

    cron_minutes = "0-59"
    cron_hours = "0-23"
    cron_days = "1-31, as far as the month has them"
    cron_months = "1-12 or jan-dec"
    cron_weekdays = "0-7 or sun-sat, and Sunday is both 0 and 7"
