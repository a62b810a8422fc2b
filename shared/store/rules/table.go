package rules

import (
	"bytes"
	"compress/flate"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"unique"

	"couchbell/shared/couch"
)

// DocKey stands for a document's id, which can be long, and can be personal data.
type DocKey [8]byte

// KeyOf hashes an id. Stored marks are found by it, so its result must never change.
func KeyOf(id string) DocKey {
	sum := sha256.Sum256([]byte(id))
	return DocKey(sum[:8])
}

// cell is a Mark or a Snapshot as it is stored.
type cell uint64

// table is a baseline in memory: a row for each document that has any cell but zero, and a column for each rule's marks and
// each scan's snapshot.
type table struct {
	columns []string
	// A row is one varint for each column that there was when it was set. Most documents have one of a few rows, which they share.
	rows map[DocKey]unique.Handle[string]
}

// part is some rows as they are stored.
type part struct {
	ID      string   `json:"_id"`
	Format  int      `json:"format"`
	Columns []string `json:"columns"`
	// Keys is the documents' keys, end to end. Rows is their rows in the same order, compressed with DEFLATE.
	Keys []byte `json:"keys"`
	Rows []byte `json:"rows"`
}

func (t *table) get(doc DocKey) []cell {
	cells := make([]cell, len(t.columns))
	if row, found := t.rows[doc]; found {
		_ = readRow(strings.NewReader(row.Value()), cells) // It was written by set, and what it lacks is zero.
	}
	return cells
}

// cellOf is zero for a column that the table does not have.
func (t *table) cellOf(doc DocKey, column string) cell {
	if i := slices.Index(t.columns, column); i >= 0 {
		return t.get(doc)[i]
	}
	return 0
}

func readRow(row io.ByteReader, cells []cell) error {
	for i := range cells {
		packed, err := binary.ReadUvarint(row)
		if err != nil {
			return err
		}
		cells[i] = cell(packed)
	}
	return nil
}

func appendRow(row []byte, cells []cell) []byte {
	for _, packed := range cells {
		row = binary.AppendUvarint(row, uint64(packed))
	}
	return row
}

func (t *table) set(doc DocKey, cells []cell) {
	if !slices.ContainsFunc(cells, func(c cell) bool { return c != 0 }) {
		delete(t.rows, doc)
		return
	}
	if t.rows == nil {
		t.rows = map[DocKey]unique.Handle[string]{}
	}
	t.rows[doc] = unique.Make(string(appendRow(nil, cells)))
}

func (t *table) keepFirst(columns int) {
	for doc := range t.rows {
		t.set(doc, t.get(doc)[:columns])
	}
	t.columns = t.columns[:columns]
}

func (t *table) part(id string, docs []DocKey) part {
	stored := part{ID: id, Format: format, Columns: t.columns}
	var rows bytes.Buffer
	// The level is valid, and writing to a buffer cannot fail.
	compressor, _ := flate.NewWriter(&rows, flate.DefaultCompression)
	for _, doc := range docs {
		stored.Keys = append(stored.Keys, doc[:]...)
		_, _ = compressor.Write(appendRow(nil, t.get(doc)))
	}
	_ = compressor.Close()
	stored.Rows = rows.Bytes()
	return stored
}

// add takes in those columns of a stored part that the table has.
func (t *table) add(doc couch.Object) error {
	if doc == nil {
		return errors.New("they are missing")
	}
	var stored part
	if err := json.Unmarshal(doc.JSON(), &stored); err != nil {
		return err
	}
	inflated, err := io.ReadAll(flate.NewReader(bytes.NewReader(stored.Rows)))
	if err != nil {
		return err
	}
	sources := make([]int, len(t.columns))
	for i, column := range t.columns {
		sources[i] = slices.Index(stored.Columns, column)
	}
	rows, row, cells := bytes.NewReader(inflated), make([]cell, len(stored.Columns)), make([]cell, len(t.columns))
	for keys := stored.Keys; len(keys) >= len(DocKey{}); keys = keys[len(DocKey{}):] {
		if err := readRow(rows, row); err != nil {
			return err
		}
		for i, source := range sources {
			if source >= 0 {
				cells[i] = row[source]
			}
		}
		t.set(DocKey(keys), cells)
	}
	return readable(stored.ID, stored.Format)
}
