package trigger_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"couchbell/shared/couch"
	"couchbell/shared/couchtest"
	"couchbell/shared/trigger"
)

func read(t *testing.T, db, id, field string) (trigger.Trigger, bool) {
	t.Helper()
	return trigger.Read(db, couchtest.Object(t, `{"trigger":`+field+`}`).With("_id", id))
}

func runOf(t *testing.T, db, id, field string) string {
	t.Helper()
	found, ok := read(t, db, id, field)
	require.True(t, ok)
	return found.Run
}

func TestTheSameRequestIsTheSameRun(t *testing.T) {
	run := runOf(t, "db", "a", `{"command":"free","key":1}`)
	require.Equal(t, run, runOf(t, "db", "a", `{"key":1.0,"command":"free"}`))
	require.Equal(t, run, runOf(t, "db", "a", `{"command":"free","key":1,"state":"done","run":"older","active":[1,2,0],"repeat":true}`))
	require.NotEqual(t, run, runOf(t, "db", "a", `{"command":"free","key":2}`))
	require.NotEqual(t, run, runOf(t, "db", "b", `{"command":"free","key":1}`))
	require.NotEqual(t, run, runOf(t, "other", "a", `{"command":"free","key":1}`))
}

// If these change, every stored run is forgotten and every email is sent again.
func TestRunIDsNeverChange(t *testing.T) {
	require.Equal(t, "4dcf9bd6fbc94902cef37a8e6094ca14-4d22ba3cc2fcf8c7", runOf(t, "monitor", "free", `{"command":"free"}`))
	require.Equal(t, "8b05e91a0238f7530faf982a189a4310-33f7b61c6e0c31ed", trigger.RuleRun("orders", "confirm", "order-1", ""))
}

func TestWhatIsLeftAlone(t *testing.T) {
	answeredElsewhere := `{"command":"free","state":"done","run":"` + runOf(t, "original", "a", `{"command":"free"}`) + `"}`
	for _, field := range []string{`"text"`, `null`, `[1]`, `{"command":"free","active":[1.5,2.5,0]}`, answeredElsewhere} {
		_, ok := read(t, "copy", "a", field)
		require.False(t, ok, field)
	}
}

func TestRefusalsSayWhatToChange(t *testing.T) {
	for field, want := range map[string]string{
		`{}`:                                  `add "command", "email" or "webhook"`,
		`{"comand":"free"}`:                   `unknown key "comand"; use only command, args`,
		`{"command":["rm"]}`:                  `trigger.command must be the name of a command, not ["rm"]`,
		`{"command":"a","args":[1]}`:          `trigger.args must be a list of strings`,
		`{"command":"a","webhook":"b"}`:       `more than one action`,
		`{"webhook":"a","args":["x"]}`:        `"args" goes only with "command"`,
		`{"command":"a","at":"tomorrow"}`:     `trigger.at must be a time with its zone`,
		`{"email":"a@example.com"}`:           `trigger.email must be an object`,
		`{"email":{"to":"a@example.com"}}`:    `needs "template"`,
		`{"email":{"template":"t","to":[]}}`:  `needs "to"`,
		`{"email":{"template":"t","to":7}}`:   `trigger.email.to must be an address or a list`,
		`{"email":{"from":"me@example.com"}}`: `trigger.email has the unknown key "from"`,
	} {
		found, ok := read(t, "db", "a", field)
		require.True(t, ok)
		_, err := found.Request()
		var refusal *trigger.Refusal
		require.ErrorAs(t, err, &refusal, field)
		require.ErrorContains(t, err, want)
	}
}

// leaf makes a revision from its history, oldest first, with one letter for each hash.
func leaf(t *testing.T, history string, after ...string) couch.Object {
	t.Helper()
	ids := strings.Split(history, "")
	slices.Reverse(ids)
	return couch.ObjectOf(map[string]any{
		"_rev":       fmt.Sprint(len(ids), "-", ids[0]),
		"_revisions": map[string]any{"start": len(ids), "ids": ids},
		"trigger":    map[string]any{"after": after},
	})
}

func TestOnlyABranchOfResultsIsEverOutdated(t *testing.T) {
	for name, c := range map[string]struct {
		mine, other couch.Object
		outdated    bool
	}{
		"a result against an edit":         {leaf(t, "aR", "1-a"), leaf(t, "ab"), true},
		"two results against an edit":      {leaf(t, "aQR", "1-a", "2-Q"), leaf(t, "ab"), true},
		"an edit of the first result":      {leaf(t, "aQR", "1-a", "2-Q"), leaf(t, "aQb", "1-a"), true},
		"an edit that has its own result":  {leaf(t, "aR", "1-a"), leaf(t, "abS", "2-b"), true},
		"two results of one edit":          {leaf(t, "aR", "1-a"), leaf(t, "aS", "1-a"), false},
		"an edit on top of a result":       {leaf(t, "aRc", "1-a"), leaf(t, "ab"), false},
		"a result on top of a rival edit":  {leaf(t, "acR", "2-c"), leaf(t, "ab"), false},
		"a list copied from somewhere":     {leaf(t, "acd", "1-a", "2-x"), leaf(t, "ab"), false},
		"documents that share no ancestor": {leaf(t, "aR", "1-a"), leaf(t, "b"), false},
	} {
		leaves := []couch.Object{c.mine, c.other}
		require.Equal(t, c.outdated, trigger.IsOutdated(c.mine, leaves), name)
		require.False(t, trigger.IsOutdated(c.other, leaves), name)
	}
}
