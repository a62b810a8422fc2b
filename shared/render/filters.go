package render

import (
	"html"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/osteele/liquid/filters"
	"github.com/osteele/liquid/values"
)

type filterTable map[string]reflect.Value

func (t filterTable) AddFilter(name string, filter any) { t[name] = reflect.ValueOf(filter) }

var standardFilters = func() filterTable {
	table := filterTable{}
	filters.AddStandardFilters(table)
	return table
}()

// These filters edit markup as markup. Any other gets its text, and the result is escaped when it is printed.
var keepsMarkup = []string{
	"append", "prepend", "replace", "replace_first", "replace_last", "remove", "remove_first", "remove_last",
	"strip", "lstrip", "rstrip", "strip_newlines", "strip_html", "newline_to_br",
}

// These filters mean something for an absent value. Through any other it stays absent, rather than becoming "" or 0.
var takesAbsent = []string{"default", "size", "where"}

var wideDateField = regexp.MustCompile(`%[^a-zA-Z%]*\d{3}`)

func (s *session) applyFilter(name string, input any, args []any) (any, error) {
	operands := append([]any{input}, args...)
	if slices.Contains(operands, nil) && !slices.Contains(takesAbsent, name) {
		return nil, nil //nolint:nilnil // nil is Liquid's absent value
	}
	if s.mode == HTML && (name == "escape" || name == "escape_once") {
		if text, plain := input.(string); plain && name == "escape_once" {
			input = html.UnescapeString(text)
		}
		escaped := asMarkup(input)
		return escaped, s.budget.step(len(escaped))
	}

	asHTML := s.mode == HTML && slices.Contains(keepsMarkup, name) && (name == "newline_to_br" || slices.ContainsFunc(operands, isMarkup))
	for i, operand := range operands {
		if asHTML {
			operands[i] = string(asMarkup(operand))
		} else if text, ok := operand.(markup); ok && name != "default" {
			operands[i] = html.UnescapeString(string(text))
		}
	}
	if err := s.budget.afford(predictBytes(name, operands)); err != nil {
		return nil, err
	}
	result, err := values.Call(standardFilters[name], operands)
	if err != nil {
		return nil, err
	}
	if result = simplify(result); asHTML {
		result = markup(asText(result))
	}
	return result, s.budget.step(weigh(result))
}

// predictBytes covers the filters whose cost can be far greater than their operands.
func predictBytes(name string, operands []any) int {
	bytes := 0
	for _, operand := range operands {
		if span, ok := operand.(values.Range); ok {
			bytes += weigh(span)
		}
	}
	text := func(i int) string {
		if i < len(operands) {
			return asText(operands[i])
		}
		return ""
	}
	items, _ := operands[0].([]any)
	switch name {
	case "replace":
		bytes += strings.Count(text(0), text(1)) * len(text(2))
	case "split":
		bytes += strings.Count(text(0), text(1)) * itemBytes
	case "join":
		bytes += (len(items) + bytes/itemBytes) * len(text(1))
	case "date":
		// A field of the format may ask for a width of up to 1 MiB.
		bytes += len(wideDateField.FindAllString(text(1), -1)) << 20
	case "uniq":
		// Objects and lists are compared each with each.
		nested := len(slices.DeleteFunc(slices.Clone(items), func(item any) bool { return item == nil || reflect.TypeOf(item).Comparable() }))
		bytes += nested * nested * itemBytes
	}
	return bytes
}

// simplify keeps results to the few types that the rest of this package, and the library's loops, understand.
func simplify(result any) any {
	switch result := result.(type) {
	case int64:
		return int(result)
	case []byte:
		return string(result)
	case []string:
		items := make([]any, len(result))
		for i, item := range result {
			items[i] = item
		}
		return items
	}
	return result
}
