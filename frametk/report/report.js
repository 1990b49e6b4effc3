// Each clip moves a line over its timeline, and a click on the timeline plays from there.
const clips = document.querySelectorAll("audio");
for (const clip of clips) {
  const timeline = clip.closest(".timeline");
  const tracks = timeline.querySelector(".tracks");
  const seconds = Number(timeline.dataset.seconds);
  const drop = () => [clip, timeline.querySelector(".playhead")].forEach((part) => part?.remove());
  clip.addEventListener("error", drop); // the page was sent without its folder of clips
  if (clip.error) drop();
  const follow = () => {
    timeline.querySelector(".playhead").style.left = `${(100 * clip.currentTime) / seconds}%`;
    if (!clip.paused) requestAnimationFrame(follow);
  };
  clip.addEventListener("play", () => {
    for (const other of clips) if (other !== clip) other.pause();
    follow();
  });
  clip.addEventListener("seeked", () => clip.paused && follow());
  tracks.addEventListener("click", (click) => {
    if (clip.error) return;
    const box = tracks.getBoundingClientRect();
    clip.currentTime = (seconds * (click.clientX - box.left)) / box.width;
    clip.play();
  });
}
