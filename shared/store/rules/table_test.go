package rules

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"couchbell/shared/couch"
)

func TestStoredMarksOpenUnderOtherColumns(t *testing.T) {
	written := table{columns: []string{"a", "b"}}
	written.set(KeyOf("both"), []cell{Mark{Kind: Old}.cell(), Mark{Kind: Doubtful, Floor: 70_000}.cell()})
	written.set(KeyOf("only a"), []cell{Mark{Floor: 3}.cell(), 0})
	stored := couch.ObjectOf(written.part("id", []DocKey{KeyOf("both"), KeyOf("only a")}))

	read := table{columns: []string{"c", "b"}}
	require.NoError(t, read.add(stored))
	require.Zero(t, read.cellOf(KeyOf("both"), "c"))
	require.Equal(t, Mark{Kind: Doubtful, Floor: 70_000}, read.cellOf(KeyOf("both"), "b").mark())
	require.Len(t, read.rows, 1)
	require.Equal(t, "ba7816bf8f01cfea", fmt.Sprintf("%x", KeyOf("abc")), "stored marks are found by this")
}
