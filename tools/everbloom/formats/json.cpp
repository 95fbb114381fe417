/*
 * Finds values in a line of JSON. simdjson's tree is the fastest way to the usual keys, but rounds
 * or refuses large numbers. So any other line is walked as text, which checks only what it visits,
 * and therefore visits everything. So is a long line, whose tree would be many times its size.
 */
#include <algorithm>
#include <charconv>
#include <simdjson.h>

#include "formats/json_text.hpp"
#include "formats/parts.h"

namespace json = simdjson::ondemand;
using simdjson::error_code;
using std::string_view;
using namespace json_text;

static_assert(JSON_PADDING >= simdjson::SIMDJSON_PADDING);

namespace
{

constexpr size_t MAX_DEPTH = 200;
constexpr size_t MAX_TREE_LINE = 1 << 20;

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
    path_set unusable; // whose values can be no key
    std::string decoded[MAX_PARTS];
    std::string decoded_name;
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
        unusable &= ~next;
        return next;
    }

    error_code walk_object(json::object object, path_set live, size_t depth)
    {
        for (auto member : object) {
            json::field field;
            string_view name;
            SIMDJSON_TRY(std::move(member).get(field));
            if (live)
                name = decode_string(field.key().raw(), decoded_name);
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

    // Python writes NaN and Infinity. NaN is how pandas spells a missing value, so it is no key.
    error_code read_scalar(json::value &value, string_view token, path_set ending)
    {
        string_view text;
        if (token[0] == '"') {
            SIMDJSON_TRY(value.get_raw_json_string().error());
            if (ending)
                text = decode_string(token.data() + 1, decoded[__builtin_ctz(ending)]);
        } else if (is_number(token) || token == "Infinity" || token == "-Infinity") {
            text = token;
        } else if (token == "true" || token == "false") {
            unusable |= ending;
        } else if (token != "null" && token != "NaN") {
            return token.find_first_of("-0123456789") == 0 ? simdjson::NUMBER_ERROR
                                                           : simdjson::TAPE_ERROR;
        }
        for (; ending; ending &= ending - 1)
            parts[__builtin_ctz(ending)] = {text.data(), text.size()};
        return simdjson::SUCCESS;
    }

    error_code walk(json::value &value, path_set live, size_t depth)
    {
        if (depth > MAX_DEPTH)
            return simdjson::DEPTH_ERROR;
        path_set ending = 0;
        for (path_set rest = live; rest; rest &= rest - 1)
            ending |= paths[__builtin_ctz(rest)].size() == depth ? rest & -rest : 0;
        string_view token = token_of(value);
        if (token.empty())
            return simdjson::TAPE_ERROR;
        if (token[0] != '{' && token[0] != '[')
            return read_scalar(value, token, ending);
        unusable |= ending;
        if (token[0] == '{') {
            json::object object;
            SIMDJSON_TRY(value.get_object().get(object));
            return walk_object(object, live & ~ending, depth);
        }
        json::array array;
        SIMDJSON_TRY(value.get_array().get(array));
        return walk_array(array, live & ~ending, depth);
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
        if (line.size() > MAX_TREE_LINE ||
            tree_parser.parse(line.data(), line.size(), false).get(root))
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

const char json_no_memory[] = "out of memory";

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
    finder->unusable = 0;
    error_code error = finder->read_as_tree(text) ? simdjson::SUCCESS : finder->walk_line(text);
    if (error == simdjson::MEMALLOC)
        return json_no_memory;
    if (error)
        finder->message = std::string("broken JSON: ") + describe(error);
    else if (finder->unusable)
        finder->message = "the value at '" + finder->typed[__builtin_ctz(finder->unusable)] +
                          "' is neither a string nor a number";
    else
        return nullptr;
    return finder->message.c_str();
} catch (const std::bad_alloc &) {
    return json_no_memory;
}

void json_close(json_finder *finder)
{
    delete finder;
}
