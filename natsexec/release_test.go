//go:build release

package natsexec_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/natsexec"
)

// release is a commit, so this test needs the repository's history. A kept copy of its store would
// not do: the failure counts in it expire after three days.
const release = "5ebb589"

func (r *rig) command(dir, program string, args ...string) {
	r.Helper()
	cmd := exec.CommandContext(r.Context(), program, args...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		r.Fatalf("%s: %v\n%s", cmd, err, out)
	}
}

func TestStoreOfTheReleaseIsReadWhole(t *testing.T) {
	t.Parallel()
	r, dir := bareRig(t, ""), t.TempDir()
	r.command("..", "git", "archive", "-o", filepath.Join(dir, "release.tar"), release, "go.mod", "go.sum", "executor", "natsexec")
	r.command(dir, "tar", "-xf", "release.tar")
	check(os.CopyFS(dir, os.DirFS("testdata/release")))
	r.command(dir, "go", "run", ".", r.server.URL())
	r.restartServer()
	r.q = r.open(natsexec.WithAckWait(5 * time.Second)) // as it was, since a backoff is stored as part of it

	handler, seen := collect()
	jobs := func(n int) string {
		got := make([]string, n)
		for i := range got {
			m := receive(r, seen)
			got[i] = fmt.Sprintf("%s %.1s×%d failures=%d", m.ID, m.Data, len(m.Data), m.Failures)
		}
		slices.Sort(got)
		return strings.Join(got, "\n")
	}
	r.consume(r.executor(), handler)
	equal(r, "jobs", jobs(2), "failing e×1 failures=3\nwaiting f×1 failures=0")
	r.drained(5)

	var letters []string
	for _, l := range r.letters() {
		letters = append(letters, fmt.Sprintf("%s %s %s: %s, failures=%d", l.Name, l.ID, l.Reason, l.Error, l.Failures))
		check(r.q.Requeue(t.Context(), l.Sequence))
	}
	equal(r, "letters", strings.Join(letters, "\n"), `job permanent permanent: no such user, failures=1
job exhausted failures: timed out, failures=10
job oversized permanent: too large, failures=1
job unburied permanent: no room, failures=1`)
	equal(r, "requeued jobs", jobs(4), `exhausted b×1 failures=0
oversized c×1048476 failures=0
permanent a×1 failures=0
unburied d×1 failures=0`)
	r.drained(0)
}
