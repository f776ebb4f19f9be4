package cache

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
)

// A Record says what a source stood for. Its fields are those of a lock entry.
type Record struct {
	Source   string `json:"source"`
	Version  string `json:"version,omitempty"`
	Location string `json:"location,omitempty"`
	Subdir   string `json:"subdir,omitempty"`
	Pin      string `json:"pin"`
	Branch   string `json:"branch,omitempty"`
	Digest   string `json:"digest"`
	// Escaping names the links that the snapshot lacks because they lead out of
	// the package.
	Escaping []string `json:"escaping,omitempty"`
	// LostModes names the files whose private modes or setuid bits the snapshot lacks.
	LostModes []string `json:"lost_modes,omitempty"`
	// Trail has the other addresses that the download led to.
	Trail []string `json:"trail,omitempty"`
}

// Recall returns the record under key. One that is damaged counts as missing.
func (c *Cache) Recall(key string) (Record, bool) { return c.readRecord(hashed(key)) }

// A record's file is a checksum of its name and its JSON, a space, and the JSON.
func (c *Cache) readRecord(name string) (record Record, ok bool) {
	data, _, err := read(c.path("records", name))
	sum, body, _ := bytes.Cut(data, []byte(" "))
	if err != nil || string(sum) != hashed(name+string(body)) || json.Unmarshal(body, &record) != nil {
		return Record{}, false
	}
	return record, true
}

// Remember stores a record under key, unless it is there already.
func (c *Cache) Remember(key string, record Record) error {
	body, err := json.Marshal(record)
	if err != nil || c.unwritable != nil {
		return errors.Join(err, c.unwritable)
	}
	name := hashed(key)
	data := append([]byte(hashed(name+string(body))+" "), body...)
	if old, _, err := read(c.path("records", name)); err == nil && bytes.Equal(old, data) {
		return nil
	}
	return c.write(c.path("records", name), data)
}

// Records returns the sound records.
func (c *Cache) Records() ([]Record, error) {
	entries, err := os.ReadDir(c.path("records"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var records []Record
	for _, entry := range entries {
		if record, ok := c.readRecord(entry.Name()); ok {
			records = append(records, record)
		}
	}
	return records, nil
}

// KeepRecords removes the records that are damaged or that keep does not accept.
func (c *Cache) KeepRecords(keep func(Record) bool) error {
	entries, _ := os.ReadDir(c.path("records")) // Without it there are none.
	var errs []error
	for _, entry := range entries {
		if record, ok := c.readRecord(entry.Name()); !ok || !keep(record) {
			errs = append(errs, os.RemoveAll(c.path("records", entry.Name())))
		}
	}
	return errors.Join(errs...)
}
