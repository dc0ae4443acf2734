import "@fontsource-variable/inter";
import "@mantine/core/styles.css";
import "@mantine/notifications/styles.css";
import "./shell/shell.css";
import { MantineProvider } from "@mantine/core";
import { Notifications } from "@mantine/notifications";
import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { queryClient } from "./api/queries";
import { Guarded } from "./shell/Docks";
import { Page } from "./shell/Page";
import { theme } from "./shell/theme";
import { keepViewInUrl } from "./state/url";

// A new build replaces the files that an open page has yet to load. Loading it again loses nothing: the URL has the view.
window.addEventListener("vite:preloadError", async () => {
  const script = document.querySelector("script[src]")?.getAttribute("src") ?? "";
  const page = await fetch(".");
  if (page.ok && !(await page.text()).includes(script)) location.reload();
});

keepViewInUrl();
createRoot(document.getElementById("root") as HTMLElement).render(
  <MantineProvider theme={theme} forceColorScheme="dark">
    <QueryClientProvider client={queryClient}>
      <Notifications position="bottom-right" limit={3} mb={20} />
      <Guarded>
        <Page />
      </Guarded>
    </QueryClientProvider>
  </MantineProvider>,
);
