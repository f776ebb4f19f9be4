package output

import (
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/dedup"
)

// A CacheItem is a snapshot, a part of a provider, or what a getter keeps about one remote.
type CacheItem struct {
	Kind    modfetch.CacheKind `json:"kind"`
	Sources []string           `json:"sources"`
	Digest  dedup.Digest       `json:"digest,omitempty"`
	Size    int64              `json:"size"`
	LastUse time.Time          `json:"last_use"`
	Damaged bool               `json:"damaged,omitempty"`
}

// setItems puts the items in the report, and returns their total size.
func (r *Report) setItems(items []modfetch.CacheItem) (total int64) {
	r.Items = []CacheItem{}
	for _, item := range items {
		r.Items = append(r.Items, CacheItem{
			Kind: item.Kind, Sources: append([]string{}, item.Sources...), Digest: item.Digest,
			Size: item.Size, LastUse: item.LastUse.UTC().Truncate(time.Second), Damaged: item.Err != nil,
		})
		total += item.Size
	}
	return total
}

// ListCache reports what the cache holds.
func (r *Report) ListCache(items []modfetch.CacheItem) {
	r.showItems = true
	r.setSummaryLine("%s, %s", count(len(items), "item"), size(r.setItems(items)))
}

// PruneCache reports what was removed from the cache, or would be.
func (r *Report) PruneCache(items []modfetch.CacheItem, dryRun bool) {
	verb := "removed"
	if dryRun {
		verb = "would remove"
	}
	r.showItems, r.DryRun = dryRun, dryRun
	r.setSummaryLine("%s %s, %s", verb, count(len(items), "item"), size(r.setItems(items)))
}

// VerifyCache reports the items that were checked.
func (r *Report) VerifyCache(items []modfetch.CacheItem) {
	total, damaged, noun := r.setItems(items), 0, "snapshot"
	for _, item := range items {
		if item.Kind != modfetch.CacheSnapshot {
			noun = "item"
		}
		if item.Err != nil {
			damaged++
			r.fail(Problem{Source: snapshotName(item.Sources, item.Digest)}, item.Err)
		}
	}
	r.setSummaryLine("%s (%s) in %s: %d sound%s", count(len(items), noun), size(total), r.elapsed(),
		len(items)-damaged, optionalCount(damaged, "damaged and removed"))
}

func writeItems(out *strings.Builder, items []CacheItem) {
	if len(items) == 0 {
		return
	}
	rows := [][]string{{"KIND", "SIZE", "LAST USE", "SOURCE"}}
	for _, item := range items {
		rows = append(rows, []string{string(item.Kind), size(item.Size), humanize.Time(item.LastUse), snapshotName(item.Sources, item.Digest)})
		for _, source := range item.Sources[min(1, len(item.Sources)):] {
			rows = append(rows, []string{"", "", "", source})
		}
	}
	writeTable(out, rows)
}
