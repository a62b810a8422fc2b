package couch

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strconv"
)

// Digest is 32 hex digits that identify a list of JSON values by meaning: key order, escapes and the spelling
// of a number (10.0 or 10, which a JavaScript client swaps when it saves) make no difference.
// Stored ids are made of it, so its result must never change.
func Digest(values ...any) string {
	text, err := json.Marshal(values)
	if err != nil {
		panic(err)
	}
	tree, err := DecodeExactly(text,
		func(digits json.Number) any { return digits },
		func(float float64) any { return json.Number(strconv.FormatFloat(float, 'f', -1, 64)) })
	if err != nil {
		panic(err)
	}
	canonical, _ := json.Marshal(tree)
	sum := sha256.Sum256(canonical)
	return hex.EncodeToString(sum[:16])
}
