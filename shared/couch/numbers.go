package couch

import (
	"bytes"
	"encoding/json"
	"strings"
)

// DecodeExactly decodes JSON without rounding its integers. Each number becomes what whole makes of its digits
// or, if it is written with a fraction or an exponent, what fractional makes of its value.
func DecodeExactly(text []byte, whole func(digits json.Number) any, fractional func(float64) any) (any, error) {
	var convert func(value any) any
	convert = func(value any) any {
		switch value := value.(type) {
		case map[string]any:
			for key, member := range value {
				value[key] = convert(member)
			}
		case []any:
			for i, item := range value {
				value[i] = convert(item)
			}
		case json.Number:
			if float, err := value.Float64(); err == nil && strings.ContainsAny(value.String(), ".eE") {
				return fractional(float)
			}
			return whole(value)
		}
		return value
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var tree any
	err := decoder.Decode(&tree)
	return convert(tree), err
}
