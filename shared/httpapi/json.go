package httpapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"
)

// Each match is a whole escape. The group is half of a surrogate pair that stands alone.
var escapes = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\.`)

// exactJSON refuses the text that encoding/json would silently replace with U+FFFD: bodies are kept byte for byte.
var exactJSON = huma.Format{
	Marshal: huma.DefaultJSONFormat.Marshal,
	Unmarshal: func(text []byte, into any) error {
		text = bytes.TrimPrefix(text, []byte("\ufeff"))
		if !utf8.Valid(text) {
			return errors.New("the JSON is not UTF-8")
		}
		if err := json.Unmarshal(text, into); err != nil {
			return fmt.Errorf("this is not valid JSON: %w", err)
		}
		for rest := text; ; {
			next := bytes.IndexByte(rest, '\\')
			if next < 0 {
				return nil
			}
			const longestEscape = len(`\ud83d\ude00`)
			escape := escapes.FindSubmatch(rest[next:min(next+longestEscape, len(rest))])
			if escape[1] != nil {
				return fmt.Errorf("the JSON has %s, which is half of a character", escape[1])
			}
			rest = rest[next+len(escape[0]):]
		}
	},
}
