// Each clip moves a line over its timeline, and a click on the timeline plays from there.
const clips = document.querySelectorAll("audio");
for (const clip of clips) {
  const timeline = clip.closest(".timeline");
  const tracks = timeline.querySelector(".tracks");
  const seconds = Number(timeline.dataset.seconds);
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
    const box = tracks.getBoundingClientRect();
    clip.currentTime = (seconds * (click.clientX - box.left)) / box.width;
    clip.play();
  });
}
