package render

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// Variables are what a template sees. They hold JSON values only, as Liquid can call the methods of anything else.
type Variables map[string]any

// NewVariables binds doc, data and db. The first two are valid JSON, or nil if absent.
func NewVariables(doc, data json.RawMessage, db string) Variables {
	return Variables{"doc": decode(doc), "data": decode(data), "db": db}
}

func decode(text json.RawMessage) any {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var value any
	_ = decoder.Decode(&value)
	return exactNumbers(value)
}

// exactNumbers keeps an order number such as 9007199254740993 from being rounded on its way into an email.
func exactNumbers(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			value[key] = exactNumbers(member)
		}
	case []any:
		for i, item := range value {
			value[i] = exactNumbers(item)
		}
	case json.Number:
		if whole, err := strconv.Atoi(value.String()); err == nil {
			return whole
		}
		if float, err := value.Float64(); err == nil && strings.ContainsAny(value.String(), ".eE") {
			return float
		}
		return value.String()
	}
	return value
}

func asText(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case string:
		return value
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	}
	return fmt.Sprint(value)
}
