/*
 * Finds values in a line of JSON. simdjson's tree is the fastest way to the usual keys, but rounds
 * or refuses large numbers. So any other line is walked as text, which checks only what it visits,
 * and therefore visits everything.
 */
#include <algorithm>
#include <charconv>
#include <simdjson.h>

#include "formats/parts.h"

namespace json = simdjson::ondemand;
using simdjson::error_code;
using std::string_view;

static_assert(JSON_PADDING >= simdjson::SIMDJSON_PADDING);

namespace
{

constexpr size_t MAX_DEPTH = 200;

using path = std::vector<std::string>;
using path_set = uint32_t; // a bit for each path that leads through a value

// A JSON pointer, or names with dots between them. As in jq, a dot may come first.
path split_path(string_view text)
{
    const char separator = text[0] == '/' ? '/' : '.';
    path steps(1);
    for (size_t at = text[0] == separator; at < text.size(); at++) {
        string_view pair = text.substr(at, 2);
        if (text[at] == separator)
            steps.emplace_back();
        else if (separator == '/' && (pair == "~0" || pair == "~1"))
            steps.back() += text[++at] == '0' ? '~' : '/';
        else
            steps.back() += text[at];
    }
    return steps;
}

bool skip_one_of(string_view &text, char one, char other)
{
    bool found = !text.empty() && (text[0] == one || text[0] == other);
    text.remove_prefix(found);
    return found;
}

bool skip_digits(string_view &text)
{
    size_t count = 0;
    while (count < text.size() && text[count] >= '0' && text[count] <= '9')
        count++;
    text.remove_prefix(count);
    return count;
}

bool is_number(string_view text)
{
    skip_one_of(text, '-', '-');
    if (!skip_one_of(text, '0', '0') && !skip_digits(text))
        return false;
    if (skip_one_of(text, '.', '.') && !skip_digits(text))
        return false;
    if (!skip_one_of(text, 'e', 'E'))
        return text.empty();
    skip_one_of(text, '+', '-');
    return skip_digits(text) && text.empty();
}

// Other strings are not decoded, so that half of a cut emoji in one is no error.
bool has_bad_escape(string_view line)
{
    for (size_t at = line.find('\\'); at != line.npos; at = line.find('\\', at + 2)) {
        string_view code = line.substr(at + 1, 5);
        bool whole = code.size() == 5 && code[0] == 'u' &&
                     code.find_first_not_of("0123456789abcdefABCDEF", 1) == code.npos;
        if (!whole && code.find_first_of("\"\\/bfnrt") != 0)
            return true;
    }
    return false;
}

string_view token_of(json::value &value)
{
    string_view token = value.raw_json_token();
    while (!token.empty() && (token.back() == ' ' || token.back() == '\t' || token.back() == '\r'))
        token.remove_suffix(1);
    return token;
}

const char *describe(error_code error)
{
    switch (error) {
    case simdjson::UTF8_ERROR:
        return "it is not UTF-8";
    case simdjson::UNCLOSED_STRING:
        return "a string is not closed";
    case simdjson::UNESCAPED_CHARS:
        return "a string holds a tab or another control character";
    case simdjson::STRING_ERROR:
        return "a string has a bad escape";
    case simdjson::NUMBER_ERROR:
        return "a number is badly formed";
    case simdjson::DEPTH_ERROR:
        return "it is nested more than 200 deep";
    case simdjson::MEMALLOC:
        return "out of memory";
    default:
        return "it is not one whole JSON object";
    }
}

} // namespace

struct json_finder {
    simdjson::dom::parser tree_parser;
    char digits[MAX_PARTS][20];
    json::parser parser;
    std::vector<path> paths;
    evb_key *parts;
    const char *unusable; // a path whose value can be no key
    std::vector<std::string> typed;
    std::string message;

    // A name that comes twice has its last value, as in most readers of JSON.
    path_set follow(path_set live, size_t depth, string_view name)
    {
        path_set next = 0;
        for (; live; live &= live - 1) {
            int i = __builtin_ctz(live);
            if (paths[i][depth] == name) {
                next |= 1U << i;
                parts[i] = {};
            }
        }
        return next;
    }

    error_code walk_object(json::object object, path_set live, size_t depth)
    {
        for (auto member : object) {
            json::field field;
            string_view name;
            SIMDJSON_TRY(std::move(member).get(field));
            if (live)
                SIMDJSON_TRY(field.unescaped_key().get(name));
            SIMDJSON_TRY(walk(field.value(), follow(live, depth, name), depth + 1));
        }
        return simdjson::SUCCESS;
    }

    error_code walk_array(json::array array, path_set live, size_t depth)
    {
        size_t index = 0;
        for (auto member : array) {
            json::value value;
            SIMDJSON_TRY(std::move(member).get(value));
            char name[20];
            char *end = live ? std::to_chars(name, std::end(name), index++).ptr : name;
            SIMDJSON_TRY(walk(value, follow(live, depth, {name, size_t(end - name)}), depth + 1));
        }
        return simdjson::SUCCESS;
    }

    // Leaves `text` empty of data for null, and for a string that is not `wanted`.
    static error_code read_scalar(json::value &value, json::json_type type, bool wanted,
                                  string_view &text)
    {
        if (type == json::json_type::string)
            return wanted ? value.get_string().get(text) : value.get_raw_json_string().error();
        string_view token = token_of(value);
        if (type != json::json_type::number)
            return token == "null" || token == "true" || token == "false" ? simdjson::SUCCESS
                                                                          : simdjson::TAPE_ERROR;
        text = token;
        return is_number(token) ? simdjson::SUCCESS : simdjson::NUMBER_ERROR;
    }

    error_code walk(json::value &value, path_set live, size_t depth)
    {
        if (depth > MAX_DEPTH)
            return simdjson::DEPTH_ERROR;
        path_set ending = 0;
        for (path_set rest = live; rest; rest &= rest - 1)
            ending |= paths[__builtin_ctz(rest)].size() == depth ? rest & -rest : 0;
        json::json_type type;
        SIMDJSON_TRY(value.type().get(type));
        bool nested = type == json::json_type::object || type == json::json_type::array;
        if (ending && (nested || type == json::json_type::boolean))
            unusable = typed[__builtin_ctz(ending)].c_str();
        if (type == json::json_type::object) {
            json::object object;
            SIMDJSON_TRY(value.get_object().get(object));
            return walk_object(object, live & ~ending, depth);
        }
        if (type == json::json_type::array) {
            json::array array;
            SIMDJSON_TRY(value.get_array().get(array));
            return walk_array(array, live & ~ending, depth);
        }
        string_view text;
        SIMDJSON_TRY(read_scalar(value, type, ending, text));
        for (; ending; ending &= ending - 1)
            parts[__builtin_ctz(ending)] = {text.data(), text.size()};
        return simdjson::SUCCESS;
    }

    // False unless the path leads through objects to a string or a positive integer.
    bool find_in_tree(simdjson::dom::element element, size_t index)
    {
        for (const std::string &step : paths[index]) {
            simdjson::dom::object object;
            if (element.get(object))
                return false;
            bool found = false;
            for (auto [name, value] : object)
                if (name == step) {
                    element = value;
                    found = true;
                }
            if (!found)
                return false;
        }
        string_view text;
        uint64_t number = 0;
        if (element.is_uint64() && !element.get(number) && number) { // 0 may have been -0
            char *start = digits[index];
            text = {start,
                    size_t(std::to_chars(start, std::end(digits[index]), number).ptr - start)};
        } else if (element.get(text)) {
            return false;
        }
        parts[index] = {text.data(), text.size()};
        return true;
    }

    bool read_as_tree(string_view line)
    {
        simdjson::dom::element root;
        if (tree_parser.parse(line.data(), line.size(), false).get(root))
            return false;
        for (size_t i = 0; i < paths.size(); i++)
            if (!find_in_tree(root, i))
                return false;
        return true;
    }

    error_code walk_line(string_view line)
    {
        std::fill_n(parts, paths.size(), evb_key{});
        if (line == "null")
            return simdjson::SUCCESS;
        json::document document;
        json::value root;
        SIMDJSON_TRY(parser.iterate(line, line.size() + JSON_PADDING).get(document));
        if (has_bad_escape(line))
            return simdjson::STRING_ERROR;
        SIMDJSON_TRY(document.get_value().get(root));
        SIMDJSON_TRY(walk(root, (1U << paths.size()) - 1, 0));
        bool at_end = document.current_location().error() == simdjson::OUT_OF_BOUNDS;
        return at_end ? simdjson::SUCCESS : simdjson::TAPE_ERROR;
    }
};

json_finder *json_open(const char *const *paths, size_t count)
try {
    auto finder = std::make_unique<json_finder>();
    finder->typed.assign(paths, paths + count);
    for (const std::string &text : finder->typed)
        finder->paths.push_back(split_path(text));
    return finder->tree_parser.allocate(0, MAX_DEPTH) ? nullptr : finder.release();
} catch (const std::bad_alloc &) {
    return nullptr;
}

const char *json_find(json_finder *finder, evb_key line, evb_key *parts)
try {
    string_view text(static_cast<const char *>(line.data), line.size);
    finder->parts = parts;
    finder->unusable = nullptr;
    error_code error = finder->read_as_tree(text) ? simdjson::SUCCESS : finder->walk_line(text);
    if (error)
        finder->message = std::string("broken JSON: ") + describe(error);
    else if (finder->unusable)
        finder->message =
            std::string("the value at '") + finder->unusable + "' is neither a string nor a number";
    else
        return nullptr;
    return finder->message.c_str();
} catch (const std::bad_alloc &) {
    return "out of memory";
}

void json_close(json_finder *finder)
{
    delete finder;
}
