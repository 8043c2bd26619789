// An image opens to fill the window. A click on one that is larger than that shows it at its own size.

const enlarged = byId("enlarged");

function enlarge(image) {
  enlarged.replaceChildren(Object.assign(new Image(), { src: image.src, alt: image.alt }));
  enlarged.className = "";
  enlarged.showModal();
}

for (const image of all("img:not(a img)", transcript)) {
  image.tabIndex = 0;
  image.setAttribute("role", "button");
  image.title = "Enlarge";
  image.addEventListener("click", () => enlarge(image));
  image.addEventListener("keydown", (event) => {
    if (event.key === "Enter" || event.key === " ") event.preventDefault(), enlarge(image);
  });
}

enlarged.addEventListener("click", ({ target }) => {
  if (target.naturalWidth > target.clientWidth || target.naturalHeight > target.clientHeight) enlarged.className = "whole";
  else enlarged.close();
});
