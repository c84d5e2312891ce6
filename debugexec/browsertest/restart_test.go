package browsertest

import (
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/penstock-go/penstock/debugexec"
	"github.com/penstock-go/penstock/executor"
)

const jobsVariable = "BROWSERTEST_JOBS"

func TestMain(m *testing.M) {
	if jobs, err := strconv.Atoi(os.Getenv(jobsVariable)); err == nil {
		log.Fatal(beTheService(jobs))
	}
	m.Run()
}

// beTheService runs the jobs, mounts the page, runs five more, and serves on the socket that it was given.
func beTheService(jobs int) error {
	e, err := executor.New()
	if err != nil {
		return err
	}
	listener, err := net.FileListener(os.NewFile(3, "listener"))
	if err != nil {
		return err
	}
	run(e, jobs)
	h := debugexec.Handler(e)
	run(e, 5)
	return http.Serve(listener, h)
}

func startService(t *testing.T, socket *os.File, jobs int) (kill func()) {
	t.Helper()
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), jobsVariable+"="+strconv.Itoa(jobs))
	cmd.ExtraFiles, cmd.Stderr = []*os.File{socket}, os.Stderr
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	kill = sync.OnceFunc(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	t.Cleanup(kill)
	return kill
}

func restartIsTold(t *testing.T, page tab) {
	// The test holds the socket, so that nothing else can take the port between the two processes.
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	socket, err := listener.File()
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()

	kill := startService(t, socket, 0)
	page.do(chromedp.Navigate("http://" + listener.Addr().String()))
	page.await(`document.querySelector(".outcomes g .series-succeeded")?.getBBox().height > 0`)
	kill()
	page.await(`document.querySelector("#problem").innerText.includes("did not answer within 5 seconds")`)

	startService(t, socket, 900) // a higher count than the first had
	page.await(`document.querySelector("#notice").innerText.startsWith("The service restarted at")`)
	page.await(`document.querySelector("#problem").hidden && document.querySelector(".totals").innerText.includes("905 succeeded")`)
	page.awaitPolls(3)

	readings, err := chromedp.Run(page.ctx, chromedp.Evaluate[string](`{
		const plot = document.querySelector(".outcomes .plot"), press = (key) => plot.dispatchEvent(new KeyboardEvent("keydown", { key }));
		const rates = [];
		document.querySelector(".range [value='5']").click();
		for (press("Home"); !plot.ariaValueText.startsWith("now"); press("ArrowRight")) rates.push(plot.ariaValueText.match(/succeeded (.*?), /)[1]);
		rates.join(" ");
	}`))
	// A few jobs a second, a time that was not recorded, and a few jobs again.
	if !regexp.MustCompile(`^(– )+(\d(\.\d)? )+(– )+(\d(\.\d)? ?)+$`).MatchString(readings) {
		t.Errorf("the chart reads %s, %v", readings, err)
	}
}
