export const Viewer = () => <section aria-label="Image viewer" />;
