package ledger_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"couchbell/shared/couchtest"
	"couchbell/shared/ledger"
	"couchbell/shared/trigger"
)

func TestMain(m *testing.M) { couchtest.Main(m) }

// The document here is what format 1 wrote. It must open in every later release.
func TestFormat1KeepsOpening(t *testing.T) {
	db := couchtest.NewDB(t)
	runs := ledger.Open(db)
	require.NoError(t, runs.Install(t.Context()))
	rev := couchtest.Put(t, db, "r", `{"format":1,"db":"orders","id":"1001","doc_rev":"1-a","rule":"confirm","action":"email","target":"welcome",
		"state":"failed","due":9000,"started":1000,"ended":2000,"output":"o","error":"e",
		"attempts":[{"started":1000,"ended":2000,"error":"e"}],"versions":{"welcome":3}}`)
	subject := ledger.Subject{DB: "orders", Doc: "1001", DocRev: "1-a", Rule: "confirm"}

	loaded, err := runs.Load(t.Context(), []string{"r", "absent"})
	require.NoError(t, err)
	require.Equal(t, map[string]ledger.Run{"r": {
		ID: "r", Rev: rev, Format: 1, Subject: subject, Action: "email", Target: "welcome",
		State: trigger.Failed, Due: 9000, Started: 1000, Ended: 2000, Output: []byte(`"o"`), Error: "e",
		Attempts: []ledger.Attempt{{Started: 1000, Ended: 2000, Error: "e"}}, Versions: map[string]int{"welcome": 3},
	}}, loaded)

	for now, want := range map[ledger.Instant][]ledger.Run{8999: {}, 9000: {{ID: "r", Rev: rev, Subject: subject}}} {
		due, err := runs.Due(t.Context(), now, 10)
		require.NoError(t, err)
		require.Equal(t, want, due)
	}
}

func TestARunFromANewerReleaseIsNotGuessedAt(t *testing.T) {
	db := couchtest.NewDB(t)
	couchtest.Put(t, db, "r", `{"format":2,"state":"waiting","due":1}`)
	_, err := ledger.Open(db).Load(t.Context(), []string{"r"})
	require.ErrorContains(t, err, "has format 2")
}

func TestStuckRunsDoNotHideNewOnes(t *testing.T) {
	db := couchtest.NewDB(t)
	runs := ledger.Open(db)
	require.NoError(t, runs.Install(t.Context()))
	couchtest.Fill(t, db, "run", 10, func(i int) string { return fmt.Sprintf(`{"format":1,"due":%d}`, i+1) })
	due, err := runs.Due(t.Context(), 9, 2)
	require.NoError(t, err)
	require.Len(t, due, 4)
	require.Equal(t, []string{"run-0", "run-1", "run-8", "run-7"}, []string{due[0].ID, due[1].ID, due[2].ID, due[3].ID})
}
