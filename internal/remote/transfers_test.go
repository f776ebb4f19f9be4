package remote

import "testing"

func TestTransferCountsEachByteOnce(t *testing.T) {
	var last Event
	progress := (&Events{Report: func(e Event) { last = e }}).Track("remote")
	progress.Transfer("resumed", 30, 100)(20)
	progress.Transfer("restarted", 0, 10)(7)
	progress.Transfer("resumed", 50, 100)(50)
	progress.Transfer("restarted", 0, 10)(10)
	progress.Release()
	if last.Bytes != 110 || last.Total != 110 {
		t.Errorf("the last event has %d of %d bytes, want 110 of 110", last.Bytes, last.Total)
	}
}

func TestTotalIsUnknownIfOneSizeIs(t *testing.T) {
	if total := (transfers{"a": {total: 5}, "b": {total: -1}}).total(); total != 0 {
		t.Errorf("the total is %d", total)
	}
}
