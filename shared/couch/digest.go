package couch

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strconv"
	"strings"
)

// Digest is 32 hex digits that identify a list of JSON values by meaning: key order, escapes and the spelling
// of a number (10.0 or 10, which a JavaScript client swaps when it saves) make no difference.
// Stored ids are made of it, so its result must never change.
func Digest(values ...any) string {
	text, err := json.Marshal(values)
	if err != nil {
		panic(err)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var tree any
	if err := decoder.Decode(&tree); err != nil {
		panic(err)
	}
	canonical, _ := json.Marshal(respellNumbers(tree))
	sum := sha256.Sum256(canonical)
	return hex.EncodeToString(sum[:16])
}

func respellNumbers(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			value[key] = respellNumbers(member)
		}
	case []any:
		for i, item := range value {
			value[i] = respellNumbers(item)
		}
	case json.Number:
		if float, err := value.Float64(); err == nil && strings.ContainsAny(value.String(), ".eE") {
			return json.Number(strconv.FormatFloat(float, 'f', -1, 64))
		}
	}
	return value
}
