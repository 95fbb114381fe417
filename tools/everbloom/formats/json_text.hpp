// JSON's numbers and strings as text, for the values that simdjson would round or refuse.
#ifndef JSON_TEXT_HPP
#define JSON_TEXT_HPP

#include <charconv>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace json_text
{

using std::string_view;

inline bool skip_one_of(string_view &text, char one, char other)
{
    bool found = !text.empty() && (text[0] == one || text[0] == other);
    text.remove_prefix(found);
    return found;
}

inline bool skip_digits(string_view &text)
{
    size_t count = 0;
    while (count < text.size() && text[count] >= '0' && text[count] <= '9')
        count++;
    text.remove_prefix(count);
    return count;
}

inline bool is_number(string_view text)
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

inline bool has_bad_escape(string_view line)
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

inline uint32_t code_at(const char *digits)
{
    uint32_t code = 0;
    std::from_chars(digits, digits + 4, code, 16);
    return code;
}

inline void append_utf8(std::string &text, uint32_t code)
{
    static const uint8_t marks[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    text += char(marks[more] | code >> 6 * more);
    while (more--)
        text += char(0x80 | (code >> 6 * more & 0x3f));
}

/*
 * The string that starts at `at`, after its quote. It must be closed, and have no bad escape.
 * Half a surrogate pair is encoded as if it were a character. Valid UTF-8 never has those bytes,
 * so different strings stay different. The result may lie in `buffer`.
 */
inline string_view decode_string(const char *at, std::string &buffer)
{
    size_t size = std::strcspn(at, "\"\\");
    if (at[size] == '"')
        return {at, size};
    for (buffer.clear();; size = std::strcspn(at, "\"\\")) {
        buffer.append(at, size);
        at += size;
        if (*at == '"')
            return buffer;
        if (at[1] != 'u') {
            size_t which = string_view("bfnrt").find(at[1]);
            buffer += which == string_view::npos ? at[1] : "\b\f\n\r\t"[which];
            at += 2;
            continue;
        }
        uint32_t code = code_at(at + 2);
        at += 6;
        uint32_t low = code >> 10 == 0x36 && at[0] == '\\' && at[1] == 'u' ? code_at(at + 2) : 0;
        if (low >> 10 == 0x37) {
            code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
            at += 6;
        }
        append_utf8(buffer, code);
    }
}

} // namespace json_text

#endif
